install_headers('bundle.hpp', 'error.hpp', 'history.hpp', 'policy.hpp', 'runtime.hpp', 'session.hpp', 'tool.hpp',
  subdir: 'beneath')

import('pkgconfig').generate(launcher_lib, description: 'Kernel-confined tools for coding agents',
  variables: {'helper': '${prefix}' / helper_dir / 'sandbox-helper'})
