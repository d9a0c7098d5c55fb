unit_tests += {'files': files('executor.cpp', 'glob_test.cpp', 'search_test.cpp', 'tools_test.cpp')}
system_tests += {'file-limits': files('executor.cpp', 'limits_test.cpp')}
