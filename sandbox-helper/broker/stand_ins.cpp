#include "sandbox-helper/broker/stand_ins.hpp"

#include <fcntl.h>
#include <sys/mman.h>

#include "common/base/file.hpp"
#include "common/base/links.hpp"
#include "common/base/path.hpp"
#include "sandbox-helper/broker/apply.hpp"
#include "sandbox-helper/step.hpp"

namespace beneath::broker {
namespace {

CallResult open_copy(const std::string& name, std::string_view content, int flags) {
  const Fd copy = TRY(checked_fd(::memfd_create(name.substr(0, 64).c_str(), MFD_CLOEXEC | MFD_ALLOW_SEALING), name));
  TRY(write_all(copy.get(), content));
  TRY(checked(::fchmod(copy.get(), 0644), name));
  // A write by way of /proc would seem to succeed, and be lost.
  TRY(checked(::fcntl(copy.get(), F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW), name));
  return reopen(copy.get(), flags);
}

}  // namespace

StandIns::StandIns(const Context& context) {
  if (context.plan.namespaces) return;
  for (const StandIn& stand_in : context.spec.stand_ins) {
    std::string path = trace_links(stand_in.path).end;
    names_.emplace(last_component(stand_in.path));
    names_.emplace(last_component(path));
    contents_.emplace_back(std::move(path), stand_in.content);
  }
}

bool StandIns::may_be_named_by(std::string_view text) const {
  return names_.contains(text.substr(text.rfind('/') + 1));
}

std::optional<CallResult> StandIns::open(const Location& location, int flags) const {
  for (const auto& [path, content] : contents_) {
    if (path == location.path) return open_copy(location.name, content, flags);
  }
  return std::nullopt;
}

}  // namespace beneath::broker
