launcher_sources += files(
  'resolve.cpp',
  'spelling.cpp',
  'workspace.cpp',
  'workspace_sandbox.cpp',
)
