cli_sources += files('console.cpp', 'commands.cpp', 'editor.cpp', 'front.cpp', 'task.cpp', 'words.cpp')
cli_deps += dependency('libedit', static: static)
