unit_tests += {'net': files('rules_test.cpp', 'proxy_test.cpp', 'sockets.cpp')}
system_tests += {'net-grants': files('grants_test.cpp', 'process_test.cpp', 'private_network.cpp', 'sockets.cpp',
  '../runtime/support.cpp')}
