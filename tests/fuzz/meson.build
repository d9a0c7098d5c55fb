unit_tests += {'fuzz-corpus': files('corpus_test.cpp', 'targets.cpp')}
if get_option('fuzzer')
  executable('fuzzer', 'targets.cpp', dependencies: internal_dep, link_args: '-fsanitize=fuzzer')
endif
