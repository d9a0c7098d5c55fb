launcher_sources += files(
  'background_jobs.cpp',
  'bash_tool.cpp',
  'clearance.cpp',
  'git_view.cpp',
  'json.cpp',
  'output_buffer.cpp',
  'registry.cpp',
  'resident_helper.cpp',
  'tool_manager.cpp',
  'worker_client.cpp',
)
