library_sources += files('config.cpp')
