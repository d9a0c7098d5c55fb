front_deps = [launcher_dep]
front_sources = []
foreach folder : ['check', 'cli', 'console', 'mcp', 'verify']
  subdir(folder)
endforeach

front_lib = static_library('front', front_sources, dependencies: front_deps, cpp_args: version_arg)
front_dep = declare_dependency(link_with: front_lib, dependencies: front_deps)
