common_sources += files(
  'address.cpp',
  'grants.cpp',
)
