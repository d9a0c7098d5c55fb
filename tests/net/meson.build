unit_tests += {'net': files('names_test.cpp', 'proxy_test.cpp', 'rules_test.cpp', 'sockets.cpp')}
net_test_support = files('name_server.cpp', 'private_network.cpp', 'sockets.cpp', '../runtime/support.cpp')
system_tests += {
  'net-grants': files('grants_test.cpp', 'process_test.cpp') + net_test_support,
  'net-direct': files('direct_test.cpp', 'udp_test.cpp') + net_test_support,
}
