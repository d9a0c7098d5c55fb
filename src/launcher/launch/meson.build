launcher_sources += configure_file(output: 'install_paths.hpp', output_format: 'c', configuration: {
  'BENEATH_PREFIX_DIR': '"@0@"'.format(get_option('prefix')),
  'BENEATH_HELPER_DIR': '"@0@"'.format(helper_dir),
})
launcher_sources += files(
  'child.cpp',
  'foreground.cpp',
  'helper.cpp',
  'helper_process.cpp',
  'network.cpp',
)
