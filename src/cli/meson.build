cli_sources += files('main.cpp', 'run.cpp')
