project('beneath', 'cpp', version: '0.2.0', license: 'MIT', meson_version: '>=1.0',
  default_options: ['cpp_std=c++20', 'warning_level=2', 'werror=true', 'optimization=2', 'debug=false',
    'pkgconfig.relocatable=true'])

cpp = meson.get_compiler('cpp')
static = get_option('static_programs')
helper_dir = get_option('libexecdir') / 'beneath'

add_project_arguments(
  '-Wshadow', '-Wno-missing-field-initializers', '-fstack-protector-strong', '-ffunction-sections', '-fdata-sections',
  language: 'cpp')
# GCC 12 sees an overlap in every assignment of a literal to a string (its bug 105329).
if cpp.get_id() == 'gcc' and cpp.version().version_compare('<13')
  add_project_arguments('-Wno-restrict', language: 'cpp')
endif
# Another project's compiler may have warnings that ours lacks.
if meson.is_subproject()
  add_project_arguments('-Wno-error', language: 'cpp')
endif
# glibc warns of getaddrinfo in a static program; src/proxy/confine.cpp keeps it from loading any module.
program_link_args = ['-Wl,--gc-sections'] + (static ? ['-static-pie', '-Wl,--no-fatal-warnings'] : [])

includes = include_directories('include', 'src', '.')
cpp.has_header('tl/expected.hpp', required: true)
version_arg = '-DBENEATH_VERSION="@0@"'.format(meson.project_version())

subdir('src')
subdir('sandbox-helper')
subdir('include/beneath')
subdir('packaging')

beneath = executable('beneath', 'src/front/cli/main.cpp', dependencies: [front_dep, helper_dep], cpp_args: version_arg,
  link_args: program_link_args, install: true)
sandbox_check = executable('sandbox-check', 'src/front/check/main.cpp', dependencies: front_dep, cpp_args: version_arg,
  link_args: program_link_args, install: true)

beneath_dep = declare_dependency(link_with: launcher_lib, include_directories: 'include',
  variables: {'helper': sandbox_helper.full_path()})
meson.override_dependency('beneath', beneath_dep)

if get_option('tests') and not meson.is_subproject()
  internal_dep = declare_dependency(dependencies: [front_dep, proxy_dep, helper_dep])
  subdir('tests')
  subdir('bench')
endif
