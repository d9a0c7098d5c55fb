cli_sources += files('main.cpp', 'run.cpp')
cli_sources += files('mcp.cpp', 'tool.cpp')
cli_sources += files('console.cpp')
cli_sources += files('doctor.cpp', 'verify.cpp')
