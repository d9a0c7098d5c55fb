front_sources += files(
  'act.cpp',
  'fixture.cpp',
  'probes_files.cpp',
  'probes_kernel.cpp',
  'probes_metadata.cpp',
  'probes_names.cpp',
  'probes_processes.cpp',
  'probes_secrets.cpp',
  'probes_sockets.cpp',
  'report.cpp',
  'verifier.cpp',
)
