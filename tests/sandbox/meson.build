unit_tests += {'sandbox-rules': files('filter_test.cpp', 'names_test.cpp', 'plan_test.cpp')}
system_tests += {'sandbox': files('jobs_test.cpp', 'terminal_test.cpp')}
test_programs += {'guest': files('guest.cpp'), 'interrupted-calls': files('interrupted_calls.cpp')}
