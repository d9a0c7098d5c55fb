common_sources += files(
  'config.cpp',
)
