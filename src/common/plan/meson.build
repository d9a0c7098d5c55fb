common_sources += files(
  'plan.cpp',
)
