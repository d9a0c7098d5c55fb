unit_tests += {'console-words': files('words_test.cpp')}
system_tests += {'console': files('console_test.cpp')}
