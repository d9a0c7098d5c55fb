common_sources += files(
  'channel.cpp',
  'error.cpp',
  'file.cpp',
  'glob.cpp',
  'hash.cpp',
  'links.cpp',
  'path.cpp',
  'pending_path.cpp',
  'remove_tree.cpp',
  'text.cpp',
  'thread_pool.cpp',
  'unicode.cpp',
)
