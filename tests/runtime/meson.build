runtime_test_support = files('support.cpp')
unit_tests += {'runtime-parts': files('parts_test.cpp')}
system_tests += {'runtime': files('programs_test.cpp', 'runtime_test.cpp') + runtime_test_support}
