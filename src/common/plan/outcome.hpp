#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/base/wire.hpp"
#include "common/plan/plan.hpp"

namespace beneath {

// Something that the broker or the proxy saw refused. Reads that Landlock or a mount view refuses are never seen.
struct Denial {
  enum class Kind : std::uint8_t {
    write,           // target: an absolute path, as the command saw it. It need not exist.
    metadata,        // target: an absolute path.
    protected_name,  // target: an absolute path.
    set_aside,       // target: an absolute path that failed its vetting and was renamed aside.
    socket,          // target: an absolute path, or "@name".
    address,         // target: "ADDRESS:PORT" or "[ADDRESS]:PORT".
    host,            // target: "HOST:PORT", or a name that was asked for; refused by the proxy.
    process,         // target: a process id.
    not_served,      // target: an absolute path. The call is allowed, but could not be made as it is unconfined.
    last = not_served,
  };
  Kind kind = Kind::write;
  std::string operation;  // "open", "rename", "connect" and so on.
  std::string target;
  std::string rule;  // A phrase for a person, where the kind alone does not say it.
  WIRE_FIELDS(kind, operation, target, rule)
  bool operator==(const Denial&) const = default;
};

struct JournalReport {
  std::vector<std::uint32_t> steps;  // The first few that removed or rewrote something which was there before.
  std::uint32_t unsaved = 0;
  std::string first_unsaved;
  std::string why_unsaved;
  WIRE_FIELDS(steps, unsaved, first_unsaved, why_unsaved)
};

// How a command ended. When this arrives, none of its processes is left.
struct Outcome {
  enum class End : std::uint8_t {
    exited,
    signalled,
    timed_out,
    cancelled,
    not_found,
    not_executable,
    last = not_executable
  };
  End end = End::exited;
  int status = 0;  // The exit code, the signal, or the errno value of the failed exec.
  std::vector<Denial> denials;
  std::uint32_t more_denials = 0;  // Past the limit of the list.
  bool ended_stragglers = false;   // Processes were still running when the command itself ended.
  JournalReport journal;
  WIRE_FIELDS(end, status, denials, more_denials, ended_stragglers, journal)

  // As `beneath run` exits.
  int exit_code() const {
    switch (end) {
      case End::exited:
        return status;
      case End::signalled:
        return 128 + status;
      case End::timed_out:
        return 124;
      case End::cancelled:
        return 130;
      case End::not_executable:
        return 126;
      case End::not_found:
        break;
    }
    return 127;
  }
};

}  // namespace beneath
