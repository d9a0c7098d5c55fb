unit_tests += {'policy': files('carry_test.cpp', 'explain_test.cpp', 'planted_test.cpp', 'settings_test.cpp',
  'spec_test.cpp')}
system_tests += {'dotfiles': files('apparmor_test.cpp', 'dotfiles_test.cpp')}
