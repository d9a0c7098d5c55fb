cli_sources += files('asking.cpp', 'compose.cpp', 'crew.cpp', 'parse.cpp', 'server.cpp', 'transport.cpp',
  'workspace_keeper.cpp')
