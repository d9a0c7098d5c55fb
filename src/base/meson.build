library_sources += files('channel.cpp', 'error.cpp', 'file.cpp', 'glob.cpp', 'path.cpp', 'text.cpp')
library_sources += files('links.cpp', 'remove_tree.cpp', 'shared_child.cpp')
