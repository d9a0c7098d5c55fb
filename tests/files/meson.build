unit_tests += {'files': files('executor.cpp', 'glob_test.cpp', 'search_test.cpp', 'tools_test.cpp')}
system_tests += {'files-system': files('confined_test.cpp', 'executor.cpp', 'limits_test.cpp')}
