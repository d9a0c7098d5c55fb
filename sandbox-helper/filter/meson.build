helper_sources += files(
  'evaluate.cpp',
  'seccomp.cpp',
)

# Compiling a filter takes longer than the rest of the start-up, so it is done here.
filter_compiler = executable('filter-compiler', 'filter_compiler.cpp', include_directories: includes,
  dependencies: dependency('libseccomp', native: true), native: true)
helper_sources += custom_target(output: 'filter_programs.inc',
  command: [filter_compiler, host_machine.cpu_family(), '@OUTPUT@'])
