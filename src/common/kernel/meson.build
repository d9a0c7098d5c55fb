common_sources += files(
  'extended_attributes.cpp',
  'landlock.cpp',
  'restrictions.cpp',
  'shared_child.cpp',
)
