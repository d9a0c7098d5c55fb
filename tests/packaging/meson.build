system_tests += {'packaging': files('packaging_test.cpp')}
