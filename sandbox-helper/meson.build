helper_sources = files('entry.cpp')
foreach folder : ['broker', 'executor', 'filter', 'journal', 'setup', 'supervisor']
  subdir(folder)
endforeach

helper_deps = [common_dep, dependency('libcap', static: static), dependency('re2', static: static)]
helper_lib = static_library('helper', helper_sources, dependencies: helper_deps)
helper_dep = declare_dependency(link_with: helper_lib, dependencies: helper_deps)
sandbox_helper = executable('sandbox-helper', 'main.cpp', dependencies: helper_dep, link_args: program_link_args,
  install: true, install_dir: helper_dir)
