launcher_sources += files(
  'advice.cpp',
  'explain.cpp',
  'report.cpp',
)
