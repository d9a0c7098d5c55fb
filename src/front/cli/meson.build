front_sources += files(
  'console.cpp',
  'doctor.cpp',
  'mcp.cpp',
  'run.cpp',
  'tool.cpp',
  'verify.cpp',
)
