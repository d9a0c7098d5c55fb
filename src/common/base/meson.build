common_sources += files(
  'channel.cpp',
  'error.cpp',
  'file.cpp',
  'glob.cpp',
  'hash.cpp',
  'links.cpp',
  'path.cpp',
  'remove_tree.cpp',
  'text.cpp',
)
