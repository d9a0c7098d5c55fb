#pragma once

namespace beneath {

// Whether this thread is under a seccomp filter.
bool is_filtered();
// Whether the host has something that often refuses namespaces: a seccomp filter, or Ubuntu's AppArmor rule.
bool namespaces_are_in_doubt();
bool apparmor_restricts_namespaces();

}  // namespace beneath
