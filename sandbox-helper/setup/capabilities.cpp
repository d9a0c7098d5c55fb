#include "sandbox-helper/setup/capabilities.hpp"

#include <grp.h>
#include <sys/capability.h>
#include <sys/prctl.h>

#include <memory>

#include "sandbox-helper/step.hpp"

namespace beneath {

Result<> become_user(uid_t uid, gid_t gid) {
  TRY(checked(::setgroups(0, nullptr), "setgroups"));
  TRY(checked(::setresgid(gid, gid, gid), "setresgid"));
  TRY(checked(::setresuid(uid, uid, uid), "setresuid"));
  // The change of user has closed our own files in /proc to us.
  return checked(::prctl(PR_SET_DUMPABLE, 1, 0, 0, 0), "PR_SET_DUMPABLE");
}

// Only a holder of CAP_SETPCAP can do this. For anyone else no_new_privs does the same job.
void empty_bounding_set() {
  for (cap_value_t capability = 0; capability < ::cap_max_bits(); ++capability) {
    if (::cap_get_bound(capability) != 0 && ::cap_drop_bound(capability) != 0) return;
  }
}

Result<> drop_capabilities() {
  using Capabilities = std::unique_ptr<std::remove_pointer_t<cap_t>, int (*)(void*)>;
  empty_bounding_set();
  const Capabilities none(::cap_init(), ::cap_free);
  if (!none) return fail_errno("cap_init");
  TRY(checked(::cap_set_proc(none.get()), "capset"));
  const Capabilities left(::cap_get_proc(), ::cap_free);
  if (!left || ::cap_compare(left.get(), none.get()) != 0) return fail_errno("capset had no effect", EPERM);
  return {};
}

}  // namespace beneath
