#include "common/kernel/restrictions.hpp"

#include <fcntl.h>
#include <sys/prctl.h>

#include "common/base/file.hpp"

namespace beneath {

bool is_filtered() { return ::prctl(PR_GET_SECCOMP, 0, 0, 0, 0) != 0; }

bool namespaces_are_in_doubt() { return is_filtered() || apparmor_restricts_namespaces(); }

bool apparmor_restricts_namespaces() {
  return read_file(AT_FDCWD, "/proc/sys/kernel/apparmor_restrict_unprivileged_userns", 16)
      .value_or("")
      .starts_with('1');
}

}  // namespace beneath
