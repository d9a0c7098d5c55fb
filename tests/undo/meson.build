system_tests += {'undo': files('undo_test.cpp')}
