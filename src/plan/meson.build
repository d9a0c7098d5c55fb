library_sources += files('plan.cpp')
