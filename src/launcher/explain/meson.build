launcher_sources += files(
  'advice.cpp',
  'apparmor.cpp',
  'explain.cpp',
  'report.cpp',
)
