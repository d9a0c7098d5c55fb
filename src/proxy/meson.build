proxy_sources = files(
  'confine.cpp',
  'dial.cpp',
  'direct.cpp',
  'dns.cpp',
  'http.cpp',
  'name_service.cpp',
  'proxy.cpp',
  'services.cpp',
  'stream.cpp',
  'upstream.cpp',
)
proxy_deps = [common_dep, dependency('libcap', static: static), dependency('libseccomp', static: static)]
proxy_lib = static_library('proxy', proxy_sources, dependencies: proxy_deps)
proxy_dep = declare_dependency(link_with: proxy_lib, dependencies: proxy_deps)
beneath_proxy = executable('beneath-proxy', 'main.cpp', dependencies: proxy_dep, link_args: program_link_args,
  install: true, install_dir: helper_dir)
