launcher_sources += files(
  'approvals.cpp',
  'gateway.cpp',
)
