#pragma once

#include <algorithm>
#include <mutex>
#include <string>
#include <vector>

#include "common/plan/outcome.hpp"
#include "common/plan/plan.hpp"
#include "common/plan/spec.hpp"
#include "sandbox-helper/broker/endpoints.hpp"
#include "sandbox-helper/broker/ways_out.hpp"
#include "sandbox-helper/setup/places.hpp"
#include "sandbox-helper/setup/shared_dirs.hpp"

namespace beneath::broker {

// In the state directory. It keeps what was refused at protected names.
constexpr const char* kRefusedDirName = "refused";

// What all the brokers of one helper go by.
struct Context {
  Spec spec;  // Its `env` is the command's whole environment.
  Host host;
  Plan plan;
  Places places;
  Fd lock_file;
  Fd ledger;
  Fd refused_dir;
  Endpoints endpoints;
  WaysOut ways_out;
  std::shared_ptr<const SharedDirs> shared;  // Set if any place is shared with the host.
};

// Safe for concurrent use.
class DenialLog {
 public:
  void note(Denial::Kind kind, std::string operation, std::string target, std::string rule = "") {
    Denial denial{kind, std::move(operation), std::move(target), std::move(rule)};
    const std::lock_guard lock(mutex_);
    if (std::ranges::find(kept_, denial) != kept_.end()) return;
    // Protected names are reported even after a success, so other denials must not crowd them out.
    const bool urgent =
        kind == Denial::Kind::protected_name || kind == Denial::Kind::set_aside || kind == Denial::Kind::not_served;
    if (kept_.size() < (urgent ? 2 * kLimit : kLimit)) {
      kept_.push_back(std::move(denial));
    } else {
      ++dropped_;
    }
  }

  // For what turns out to have been no denial.
  void withdraw(Denial::Kind kind, std::string_view target) {
    const std::lock_guard lock(mutex_);
    std::erase_if(kept_, [&](const Denial& denial) { return denial.kind == kind && denial.target == target; });
  }

  void move_into(Outcome& outcome) {
    const std::lock_guard lock(mutex_);
    outcome.denials = std::move(kept_);
    outcome.more_denials = dropped_;
  }

 private:
  static constexpr std::size_t kLimit = 200;
  std::mutex mutex_;
  std::vector<Denial> kept_;
  std::uint32_t dropped_ = 0;
};

}  // namespace beneath::broker
