unit_tests += {'policy': files('explain_test.cpp', 'planted_test.cpp', 'settings_test.cpp', 'spec_test.cpp')}
