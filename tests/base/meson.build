unit_tests += {'base': files('base_test.cpp', 'wire_fields_test.cpp')}
