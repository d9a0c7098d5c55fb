front_sources += files(
  'kernel_layers.cpp',
  'options.cpp',
  'render.cpp',
)
