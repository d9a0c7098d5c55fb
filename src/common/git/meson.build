common_sources += files(
  'config.cpp',
  'index.cpp',
  'layout.cpp',
  'pointer.cpp',
)
