executable('bench', 'main.cpp', 'measure.cpp', 'rows.cpp', dependencies: internal_dep, build_by_default: false)
