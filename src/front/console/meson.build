front_deps += dependency('libedit', static: static)
front_sources += files(
  'commands.cpp',
  'console.cpp',
  'editor.cpp',
  'front.cpp',
  'history.cpp',
  'task.cpp',
  'words.cpp',
)
