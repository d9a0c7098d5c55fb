proxy_sources = files(
  'dial.cpp',
  'http.cpp',
  'network.cpp',
  'proxy.cpp',
  'stream.cpp',
  'upstream.cpp',
)
proxy_lib = static_library('proxy', proxy_sources, dependencies: common_dep)
proxy_dep = declare_dependency(link_with: proxy_lib, dependencies: common_dep)
