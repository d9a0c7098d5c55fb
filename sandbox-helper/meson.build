# Compiling a filter takes longer than the rest of the start-up, so it is done here.
filter_compiler = executable('filter-compiler', 'filter_compiler.cpp', include_directories: includes,
  dependencies: dependency('libseccomp', native: true), native: true)
filter_programs = custom_target(output: 'filter_programs.inc',
  command: [filter_compiler, host_machine.cpu_family(), '@OUTPUT@'])

helper_sources = files(
  'capabilities.cpp', 'command.cpp', 'domains.cpp', 'entry.cpp', 'host.cpp', 'mounts.cpp', 'namespaces.cpp',
  'network_ends.cpp', 'places.cpp', 'private_dirs.cpp', 'process_tree.cpp', 'seccomp.cpp', 'setup.cpp', 'supervisor.cpp',
  'broker/background.cpp', 'broker/broker.cpp', 'broker/call.cpp', 'broker/endpoints.cpp', 'broker/gate.cpp',
  'broker/ipc_calls.cpp', 'broker/listener.cpp', 'broker/locate.cpp', 'broker/metadata_calls.cpp',
  'broker/name_calls.cpp', 'broker/open_calls.cpp', 'broker/process_calls.cpp', 'broker/socket_address.cpp',
  'broker/socket_calls.cpp', 'broker/socket_store.cpp', 'broker/vetting.cpp', 'broker/watch_calls.cpp')
helper_parts = static_library('helper-parts', helper_sources, filter_programs, dependencies: internal_dep)
sandbox_helper = executable('sandbox-helper', 'main.cpp', link_with: helper_parts, dependencies: internal_dep,
  link_args: program_link_args, install: true, install_dir: helper_dir)
