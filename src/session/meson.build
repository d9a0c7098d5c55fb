library_sources += files('database.cpp', 'store.cpp')
