common_sources = []
foreach folder : ['base', 'git', 'journal', 'kernel', 'net', 'plan', 'protect']
  subdir(folder)
endforeach

common_deps = [dependency('threads')]
foreach name : ['libmd', 'libutf8proc', 'zlib']
  common_deps += dependency(name, static: static)
endforeach
common_lib = static_library('common', common_sources, include_directories: includes, dependencies: common_deps)
common_dep = declare_dependency(link_with: common_lib, include_directories: includes, dependencies: common_deps)
