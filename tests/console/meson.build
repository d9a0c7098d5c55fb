unit_tests += {'console-words': files('words_test.cpp', '../../src/console/words.cpp')}
system_tests += {'console': files('console_test.cpp')}
