unit_tests += {'git-config': files('config_test.cpp', 'judge_test.cpp', 'ledger_test.cpp', 'named_files_test.cpp', 'vetting_test.cpp')}
system_tests += {'git-everyday': files('everyday_test.cpp'), 'protected-names': files('jobs_test.cpp')}
