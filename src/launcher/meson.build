launcher_sources = []
foreach folder : ['explain', 'gateway', 'launch', 'policy', 'runtime', 'session', 'tools', 'workspace']
  subdir(folder)
endforeach

launcher_deps = [common_deps, dependency('nlohmann_json'), dependency('sqlite3', static: static)]
# This is the library that is installed, so it carries what it uses.
launcher_lib = static_library('beneath', launcher_sources, include_directories: includes, dependencies: launcher_deps,
  link_whole: common_lib, install: true)
launcher_dep = declare_dependency(link_with: launcher_lib, include_directories: includes, dependencies: launcher_deps)
