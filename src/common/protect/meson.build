# These hold whether or not a profile is in use, so they are compiled in and no run has to parse them.
runs = ''
foreach name : ['aider', 'claude', 'codex', 'gemini', 'opencode']
  runs += import('fs').read('../../../profiles' / name + '.json').split('"runs": [')[1].split(']')[0] + ',\n'
endforeach
configure_file(input: 'auto_run_names.hpp.in', output: 'auto_run_names.hpp', configuration: {'RUNS': runs})

common_sources += files(
  'audit.cpp',
  'config_vetting.cpp',
  'history.cpp',
  'inert_config.cpp',
  'judge.cpp',
  'ledger.cpp',
  'named_files.cpp',
  'protected_names.cpp',
  'provenance.cpp',
  'push_targets.cpp',
  'scanner.cpp',
)
