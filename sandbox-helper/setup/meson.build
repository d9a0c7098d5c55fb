helper_sources += files(
  'capabilities.cpp',
  'domains.cpp',
  'host.cpp',
  'mounts.cpp',
  'namespaces.cpp',
  'network_ends.cpp',
  'places.cpp',
  'private_dirs.cpp',
  'setup.cpp',
  'shared_dirs.cpp',
)
