#include <linux/openat2.h>

#include <array>
#include <nlohmann/json.hpp>

#include "common/base/file.hpp"
#include "common/base/links.hpp"
#include "common/base/path.hpp"
#include "common/base/text.hpp"
#include "launcher/explain/advice.hpp"
#include "launcher/explain/explain.hpp"
#include "launcher/policy/keys.hpp"
#include "launcher/policy/places.hpp"

namespace beneath {
namespace {

constexpr auto kKinds = std::to_array<const char*>(
    {"write", "metadata", "protected_name", "set_aside", "socket", "address", "host", "process", "not_served"});
static_assert(kKinds.size() == static_cast<std::size_t>(Denial::Kind::last) + 1);
constexpr auto kEnds =
    std::to_array<const char*>({"exited", "signalled", "timed_out", "cancelled", "not_found", "not_executable"});
static_assert(kEnds.size() == static_cast<std::size_t>(Outcome::End::last) + 1);

bool sandbox_could_write(std::string_view path, const Spec& spec) {
  for (const Grant& grant : spec.grants) {
    if (grant.access == Access::write && is_within(trace_links(grant.path).end, path)) return true;
  }
  return is_within(spec.root(), path) || is_within(spec.names.common_dir, path) || is_within(spec.state_dir, path);
}

// This process is not confined, and a sandbox can plant a link, a hard link or a FIFO, even now. So each part of the
// path is traced once, and what was judged is opened with no link followed.
Result<Fd> open_report(const std::string& file, const Spec& spec) {
  const std::string path = TRY(policy::absolute_path(file, {}));
  Route route = trace_links(parent_of(path));
  route.end = join_path(route.end, last_component(path));
  if (!sandbox_could_write(route.end, spec)) {
    const Route last = trace_links(route.end);
    route.links.insert(route.links.end(), last.links.begin(), last.links.end());
    route.end = last.end;
  }
  constexpr int kOverwrite = O_WRONLY | O_CREAT | O_TRUNC | O_NOCTTY;
  const policy::UsedRoots used_roots(spec.names.user_home);
  for (const Link& link : route.links) {
    if (sandbox_could_write(link.path, spec) || used_roots.hold(link)) {
      return fail(Code::symlink_escape,
                  cat(file, ": not written, since a sandboxed command could have made the link ", link.path));
    }
    // As for /dev/stdout: this link stands for an open file, which may have no name.
    if (is_within("/proc", link.path) && parent_of(link.path).ends_with("/fd"))
      return open_at(AT_FDCWD, link.path, kOverwrite, 0666);
  }
  const Fd directory =
      open_resolved(AT_FDCWD, std::string(parent_of(route.end)).c_str(), O_PATH | O_DIRECTORY, 0, RESOLVE_NO_SYMLINKS);
  if (!directory) return fail_errno(file);
  const std::string name(last_component(route.end));
  if (!sandbox_could_write(route.end, spec)) return open_at(directory.get(), name, kOverwrite | O_NOFOLLOW, 0666);
  ::unlinkat(directory.get(), name.c_str(), 0);
  return open_at(directory.get(), name, O_WRONLY | O_CREAT | O_EXCL, 0666);
}

}  // namespace

Result<> write_report(const std::string& file, const Outcome& outcome, const Spec& spec) {
  using Json = nlohmann::json;
  Json denials = Json::array();
  for (const Denial& denial : outcome.denials) {
    const Advice advice = advise(denial, spec);
    denials.push_back({{"kind", kKinds.at(static_cast<std::size_t>(denial.kind))},
                       {"operation", denial.operation},
                       {"target", denial.target},
                       {"rule", advice.rule},
                       {"flag", advice.flag.empty() ? Json() : Json(advice.flag)}});
  }
  const Json report{{"root", spec.root()},
                    {"end", kEnds.at(static_cast<std::size_t>(outcome.end))},
                    {"exit_code", outcome.exit_code()},
                    {"denials", denials},
                    {"more_denials", outcome.more_denials},
                    {"complete", false},
                    {"note", "Reads, and whatever else the kernel refuses by itself, are not seen and not listed."}};
  const Fd out = TRY(open_report(file, spec));
  return write_all(out.get(), report.dump(2, ' ', true, Json::error_handler_t::replace) + "\n");
}

}  // namespace beneath
