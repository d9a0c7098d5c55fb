system_tests += {'work': files('work_test.cpp')}
