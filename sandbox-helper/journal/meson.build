helper_sources += files(
  'change.cpp',
  'ignored.cpp',
  'journal.cpp',
  'restorer.cpp',
  'room.cpp',
  'saving.cpp',
  'step_log.cpp',
)
