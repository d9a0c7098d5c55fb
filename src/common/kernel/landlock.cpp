#include "common/kernel/landlock.hpp"

#include <sys/prctl.h>
#include <sys/syscall.h>

#include "common/base/text.hpp"

namespace beneath::landlock {
namespace {

constexpr std::uint64_t kFileRights = LANDLOCK_ACCESS_FS_EXECUTE | kDevice | kResolveUnix;

std::uint64_t known_rights() {
  const std::uint64_t newest = abi() >= kAbiWithUnixSockets    ? kResolveUnix
                               : abi() >= kAbiWithDeviceIoctls ? kIoctlDev
                               : abi() >= kAbiWithTruncate     ? kTruncate
                                                               : kRefer;
  return (newest << 1) - 1;
}

Fd create(const RulesetAttr& attributes) {
  return Fd(static_cast<int>(::syscall(SYS_landlock_create_ruleset, &attributes, sizeof attributes, 0)));
}

}  // namespace

int abi() {
  static const long version = ::syscall(SYS_landlock_create_ruleset, nullptr, 0, LANDLOCK_CREATE_RULESET_VERSION);
  return version < 0 ? 0 : static_cast<int>(version);
}

bool has_scopes() {
  static const bool present = abi() >= 6 && create({.scoped = kScopeAbstractSockets | kScopeSignals});
  return present;
}

Result<Ruleset> Ruleset::make(std::uint64_t handled, std::uint64_t scopes) {
  if (abi() < kOldestAbi) {
    return fail(Code::sandbox_unavailable, cat("Landlock ABI ", kOldestAbi, " (Linux 5.19) is needed; found ", abi()));
  }
  handled &= known_rights();
  Fd fd = create({.handled_access_fs = handled, .scoped = has_scopes() ? scopes : 0});
  if (!fd) return fail_errno("landlock_create_ruleset");
  return Ruleset(std::move(fd), handled);
}

Result<> Ruleset::allow(int path, bool is_directory, std::uint64_t rights) const {
  const landlock_path_beneath_attr rule{rights & handled_ & (is_directory ? kEverything : kFileRights), path};
  if (rule.allowed_access == 0) return {};
  if (::syscall(SYS_landlock_add_rule, fd_.get(), LANDLOCK_RULE_PATH_BENEATH, &rule, 0) != 0) {
    return fail_errno("landlock_add_rule");
  }
  return {};
}

Result<> Ruleset::enforce() const {
  if (::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0) return fail_errno("no_new_privs");
  if (::syscall(SYS_landlock_restrict_self, fd_.get(), 0) != 0) return fail_errno("landlock_restrict_self");
  return {};
}

Result<> confine_to_root(int root) {
  const Ruleset ruleset = TRY(Ruleset::make(kEverything, kScopeAbstractSockets | kScopeSignals));
  TRY(ruleset.allow(root, true, kRead | kWrite));
  return ruleset.enforce();
}

}  // namespace beneath::landlock
