#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/base/error.hpp"
#include "common/base/fd.hpp"
#include "common/base/links.hpp"
#include "common/plan/spec.hpp"

namespace beneath {

// One thing that the sandbox may reach. The mount view, the Landlock rules and the broker are all made from this list.
struct Place {
  enum class Use : std::uint8_t {
    read,
    device,
    socket,
    write,    // Outlasts the run, so protected names apply.
    scratch,  // Writable, and goes with the run.
    shared,   // The host's /tmp and /dev/shm: the broker serves only what the sandbox made there.
  };
  std::string path;  // With no links in it.
  Use use = Use::read;
  Fd fd;  // O_PATH
  bool is_directory = false;
  bool is_recorded = false;  // By the journal.
  Fd on_host;                // In a mount view: `fd` as it was before that.

  bool writable() const { return use >= Use::write; }
};

struct Places {
  std::vector<Place> list;  // The root comes first.
  std::vector<Link> links;  // On the way to them.
  Fd undo_store;            // For the broker alone. It is in no view.

  int root() const { return list.front().fd.get(); }
  Result<> add(const std::string& path, Place::Use use);
  // Once the rules are made, only the root and the writable places need to stay open.
  void close_unneeded();
  // The innermost writable place that holds `path`, or null.
  const Place* writable_around(std::string_view path) const;
  // The writable places that outlast the run, the root aside.
  std::vector<std::string> other_trees() const;
};

// The root and its git directories, the private home, the grants and the harmless devices.
Result<Places> open_places(const Spec& spec);

}  // namespace beneath
