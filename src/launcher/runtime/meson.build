launcher_sources += files(
  'activity.cpp',
  'bundle.cpp',
  'candidates.cpp',
  'runtime.cpp',
)
