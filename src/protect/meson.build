library_sources += files('git_layout.cpp', 'pins.cpp', 'protected_names.cpp')
library_sources += files('config_vetting.cpp', 'inert_config.cpp')
library_sources += files('unnamed_repository.cpp')
