unit_tests += {'files': files('glob_test.cpp')}
