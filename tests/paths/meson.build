system_tests += {'paths': files('check_test.cpp', 'kernel_test.cpp', 'table_test.cpp', 'workspace_test.cpp')}
