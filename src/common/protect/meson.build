common_sources += files(
  'config_vetting.cpp',
  'git_layout.cpp',
  'inert_config.cpp',
  'pins.cpp',
  'protected_names.cpp',
  'unnamed_repository.cpp',
)
