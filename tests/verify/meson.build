test_programs += {'argument-race': files('argument_race.cpp'), 'file-calls': files('file_calls.cpp')}
system_tests += {'verify': files('verify_test.cpp', '../../src/verify/report.cpp'), 'broker': files('broker_test.cpp')}
