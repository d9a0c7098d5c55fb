profiles = ''
foreach name : ['aider', 'claude', 'codex', 'crates', 'gemini', 'github', 'go', 'npm', 'opencode', 'pypi']
  text = import('fs').read('../../../profiles' / name + '.json')
  profiles += '{"' + name + '", R"profile(' + text + ')profile"},\n'
endforeach
configure_file(input: 'built_in_profiles.hpp.in', output: 'built_in_profiles.hpp',
  configuration: {'PROFILES': profiles})

launcher_sources += files(
  'agents.cpp',
  'ask_git.cpp',
  'compile.cpp',
  'config.cpp',
  'environment.cpp',
  'flags.cpp',
  'git_identity.cpp',
  'inference.cpp',
  'keys.cpp',
  'places.cpp',
  'system_view.cpp',
  'toolchains.cpp',
  'user_name.cpp',
  'view.cpp',
)
subdir('carry')
