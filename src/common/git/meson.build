common_sources += files(
  'config.cpp',
  'index.cpp',
  'layout.cpp',
  'objects.cpp',
  'pack.cpp',
  'pointer.cpp',
  'refs.cpp',
)
