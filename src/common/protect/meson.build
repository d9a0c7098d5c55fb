common_sources += files(
  'config_vetting.cpp',
  'inert_config.cpp',
  'pins.cpp',
  'protected_names.cpp',
  'unnamed_repository.cpp',
)
