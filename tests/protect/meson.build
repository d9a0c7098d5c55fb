unit_tests += {'git-config': files('config_test.cpp', 'vetting_test.cpp')}
system_tests += {'git-everyday': files('everyday_test.cpp')}
