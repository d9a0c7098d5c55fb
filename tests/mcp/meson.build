system_tests += {'mcp': files('jobs_test.cpp', 'protocol_test.cpp') + runtime_test_support}

# For scripts/stress.
executable('test-stress', 'stress.cpp', runtime_test_support, dependencies: test_dep, override_options: test_options,
  build_by_default: false)
