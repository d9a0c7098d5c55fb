unit_tests += {'net': files('rules_test.cpp', 'proxy_test.cpp', 'sockets.cpp')}
