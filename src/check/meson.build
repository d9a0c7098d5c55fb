check_sources += files('kernel_layers.cpp', 'main.cpp', 'options.cpp', 'render.cpp')
