common_sources += files(
  'landlock.cpp',
  'restrictions.cpp',
  'shared_child.cpp',
)
