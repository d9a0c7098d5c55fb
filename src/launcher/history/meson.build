launcher_sources += files(
  'changes.cpp',
  'closing_line.cpp',
  'diff.cpp',
  'housekeeping.cpp',
  'render.cpp',
  'replay.cpp',
  'steps.cpp',
  'undo.cpp',
  'undo_plan.cpp',
)
