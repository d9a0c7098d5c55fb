common_sources += files(
  'address.cpp',
  'grants.cpp',
  'interfaces.cpp',
  'routes.cpp',
  'sockets.cpp',
  'switchboard.cpp',
)
