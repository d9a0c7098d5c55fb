common_sources += files(
  'format.cpp',
  'state.cpp',
  'store.cpp',
)
