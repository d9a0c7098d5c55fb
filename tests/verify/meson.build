test_programs += {'argument-race': files('argument_race.cpp'), 'file-calls': files('file_calls.cpp', 'tree_listing.cpp')}
system_tests += {'verify': files('verify_test.cpp'), 'broker': files('broker_test.cpp', 'differential_test.cpp', 'tree_listing.cpp')}
