library_sources += files('git_layout.cpp', 'pins.cpp', 'protected_names.cpp')
