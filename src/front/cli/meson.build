front_sources += files(
  'console.cpp',
  'doctor.cpp',
  'history.cpp',
  'mcp.cpp',
  'run.cpp',
  'status.cpp',
  'tool.cpp',
  'verify.cpp',
)
