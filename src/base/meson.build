library_sources += files('channel.cpp', 'error.cpp', 'file.cpp', 'path.cpp', 'text.cpp')
