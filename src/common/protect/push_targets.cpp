#include "common/protect/push_targets.hpp"

#include "common/base/text.hpp"

namespace beneath {

PushTargets push_targets_of(const std::vector<git::ConfigEntry>& entries) {
  struct Branch {
    std::string remote;
    std::string push_remote;
  };
  std::map<std::string, std::string> remotes;
  std::map<std::string, Branch> branches;
  std::string push_default;
  for (const git::ConfigEntry& entry : entries) {
    const git::ConfigKey key(entry.key);
    const std::string value = entry.value.value_or("");
    const std::string name(key.subsection.value_or(""));
    if (entry.key == "remote.pushdefault") push_default = value;
    if (name.empty()) continue;
    if (key.section == "remote" && is_listed("url pushurl", key.name)) remotes[name] += cat(key.name, '=', value, '\0');
    if (key.section == "branch" && key.name == "remote") branches[name].remote = value;
    if (key.section == "branch" && key.name == "pushremote") branches[name].push_remote = value;
  }

  PushTargets targets;
  const auto add = [&](const std::string& way, const std::string& remote) {
    if (remotes.contains(remote)) {
      targets[way] = remotes.at(remote);
    } else if (remote == "." || remote.find_first_of(":/") != std::string::npos) {
      targets[way] = cat("url=", remote, '\0');
    }
  };
  for (const auto& [name, urls] : remotes) add("the remote " + name, name);
  const std::string usual = remotes.size() == 1 ? remotes.begin()->first : "origin";
  add("a branch with no upstream", push_default.empty() ? usual : push_default);
  for (const auto& [name, branch] : branches) {
    add("the upstream of " + name, branch.remote);
    const std::string& fallback = push_default.empty() ? branch.remote : push_default;
    add("a push from " + name, branch.push_remote.empty() ? fallback : branch.push_remote);
  }
  return targets;
}

}  // namespace beneath
