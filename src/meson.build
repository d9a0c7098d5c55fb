foreach folder : [
  'base', 'git', 'protect', 'workspace', 'plan', 'policy', 'net', 'launch', 'explain', 'executor', 'tools', 'gateway',
  'session', 'runtime', 'mcp', 'console', 'verify', 'check', 'cli',
]
  subdir(folder)
endforeach

library_sources += files('../sandbox-helper/landlock.cpp')
libbeneath = static_library('beneath', library_sources, include_directories: includes, dependencies: library_deps,
  install: true)
internal_dep = declare_dependency(link_with: libbeneath, include_directories: includes, dependencies: library_deps)
