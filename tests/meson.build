cpp.has_header('doctest/doctest.h', required: true)
test_options = ['optimization=0']
source_dir_arg = '-DBENEATH_SOURCE_DIR="@0@"'.format(meson.project_source_root())
sanitizers = get_option('b_sanitize')
sanitizer_arg = '-DBENEATH_SANITIZER_FLAG="@0@"'.format(sanitizers == 'none' ? '' : '-fsanitize=' + sanitizers)
test_support = static_library('test-support', 'support/doctest_main.cpp', 'support/fixture.cpp', 'support/jobs.cpp',
  'support/process.cpp', 'support/terminal.cpp',
  cpp_args: ['-DBENEATH_BUILD_DIR="@0@"'.format(meson.project_build_root()), source_dir_arg],
  dependencies: internal_dep, override_options: test_options)
test_dep = declare_dependency(link_with: test_support, dependencies: [internal_dep, cpp.find_library('rapidcheck')],
  compile_args: ['-DDOCTEST_CONFIG_SUPER_FAST_ASSERTS', source_dir_arg, sanitizer_arg])

executable('host-shape', 'support/host_shape.cpp', dependencies: [dependency('libseccomp', static: true)],
  link_args: '-static', override_options: 'b_sanitize=none')

# Each folder adds entries of {name: sources}. Unit tests start no sandbox, so they also run inside one.
unit_tests = {}
system_tests = {}
test_programs = {}  # For tests to start.
foreach folder : [
  'base', 'paths', 'protect', 'policy', 'files', 'net', 'sandbox', 'verify', 'runtime', 'mcp', 'console', 'work', 'fuzz',
  'packaging', 'undo',
]
  subdir(folder)
endforeach

foreach name, sources : test_programs
  executable(name, sources, dependencies: internal_dep, link_args: static ? '-static' : [], override_options: test_options)
endforeach

foreach suite, tests : {'unit': unit_tests, 'system': system_tests}
  foreach name, sources : tests
    program = executable('test-' + name, sources, dependencies: test_dep, override_options: test_options)
    test(name, program, suite: suite, timeout: 900, depends: [beneath, sandbox_check, sandbox_helper, beneath_proxy])
  endforeach
endforeach
