runtime_test_support = files('support.cpp')
unit_tests += {'runtime-parts': files('parts_test.cpp')}
system_tests += {'runtime': files('programs_test.cpp', 'runtime_test.cpp') + runtime_test_support}

# The test builds it from outside. This target gives the linter its flags.
executable('example', '../../examples/switch_workspace.cpp', dependencies: internal_dep, build_by_default: false)
