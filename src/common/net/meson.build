common_sources += files(
  'address.cpp',
  'grants.cpp',
  'interfaces.cpp',
  'name_files.cpp',
  'routes.cpp',
  'sockets.cpp',
  'switchboard.cpp',
)
