library_sources += files(
  'address.cpp', 'dial.cpp', 'grants.cpp', 'http.cpp', 'network.cpp', 'proxy.cpp', 'stream.cpp', 'upstream.cpp')
