install_headers('bundle.hpp', 'error.hpp', 'policy.hpp', 'runtime.hpp', 'session.hpp', 'tool.hpp', subdir: 'beneath')
