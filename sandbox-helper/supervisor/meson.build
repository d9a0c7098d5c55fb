helper_sources += files(
  'command.cpp',
  'process_tree.cpp',
  'supervisor.cpp',
)
