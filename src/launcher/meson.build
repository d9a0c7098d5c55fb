launcher_sources = []
foreach folder : ['explain', 'gateway', 'history', 'launch', 'policy', 'runtime', 'session', 'tools', 'workspace']
  subdir(folder)
endforeach

# Its pkg-config file is for the shared library, and we use the headers alone.
cpp.has_header('toml++/toml.h', required: true)
launcher_deps = [common_deps, dependency('nlohmann_json')]
foreach name : ['sqlite3', 'yaml-0.1', 'expat']
  launcher_deps += dependency(name, static: static)
endforeach
# This is the library that is installed, so it carries what it uses.
launcher_lib = static_library('beneath', launcher_sources, include_directories: includes, dependencies: launcher_deps,
  link_whole: common_lib, install: true)
launcher_dep = declare_dependency(link_with: launcher_lib, include_directories: includes, dependencies: launcher_deps)
