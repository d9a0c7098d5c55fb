front_sources += files(
  'asking.cpp',
  'compose.cpp',
  'parse.cpp',
  'server.cpp',
  'transport.cpp',
  'workspace_keeper.cpp',
)
