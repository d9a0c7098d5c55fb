install_headers('error.hpp', 'policy.hpp', subdir: 'beneath')
