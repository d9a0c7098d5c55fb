library_sources += files(
  'class_run.cpp', 'content.cpp', 'edit.cpp', 'entries.cpp', 'file_scanner.cpp', 'findings.cpp', 'git_index.cpp', 'git_view.cpp',
  'ignore_rules.cpp', 'line_matcher.cpp', 'needle.cpp', 'place.cpp', 'read.cpp', 'replacement.cpp', 'scope.cpp',
  'search.cpp', 'thread_pool.cpp', 'walk.cpp', 'worker.cpp')
