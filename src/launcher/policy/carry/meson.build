tables = []
foreach name : ['aider', 'claude', 'codex', 'gemini', 'opencode', 'tools']
  tables += files('../../../../settings' / name + '.json')
endforeach
launcher_sources += custom_target(input: tables, output: 'entries.hpp',
  command: [find_program('embed.py'), '@OUTPUT@', '@INPUT@'])

launcher_sources += files(
  'carry.cpp',
  'copies.cpp',
  'document.cpp',
  'filter.cpp',
  'in_place.cpp',
  'json.cpp',
  'lines.cpp',
  'loose_files.cpp', 'notes.cpp',
  'rule.cpp',
  'scrub.cpp',
  'source.cpp',
  'ssh.cpp',
  'toml.cpp',
  'xml.cpp',
  'yaml.cpp',
)
