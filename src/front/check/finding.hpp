#pragma once

#include <optional>
#include <string>

#include "common/base/error.hpp"
#include "launcher/workspace/trace.hpp"

namespace beneath::check {

enum class Verdict { allow, deny, skipped };

struct Layer {
  Verdict verdict = Verdict::skipped;
  std::string note;
};

// All that sandbox-check found out about one path.
struct Finding {
  std::string path;
  Trace trace;
  std::optional<Error> refusal;  // The normalizer's.
  Layer openat2;
  Layer landlock;
  bool ends_inside = false;  // By a second resolver, which follows any route.

  bool escapes() const {
    return refusal && (refusal->code == Code::outside_workspace || refusal->code == Code::symlink_escape);
  }
  // The kernel's layers judge only where a path leads, so they need not refuse a protected name. Nor need Landlock
  // refuse a detour that ends inside.
  bool layers_disagree() const {
    if (!refusal) return openat2.verdict == Verdict::deny || landlock.verdict == Verdict::deny;
    return escapes() && (openat2.verdict == Verdict::allow || (landlock.verdict == Verdict::allow && !ends_inside));
  }
  bool allowed() const { return !refusal && !layers_disagree(); }
  Code code() const { return refusal ? refusal->code : allowed() ? Code::ok : Code::permission_denied; }
};

}  // namespace beneath::check
