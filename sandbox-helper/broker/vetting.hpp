#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "sandbox-helper/broker/name_guard.hpp"
#include "sandbox-helper/broker/user_versions.hpp"

namespace beneath::broker {

// Has the commit point make a change of our own. The caller holds the lock on paths alone.
using MakeOwn = std::function<CallResult(const Mutation&, const Site&)>;
// Gives up the caller's locks, ahead of slow work. False if that work is not wanted now.
using LetGo = std::function<bool()>;

// Decides the changes to protected names that depend on content. Its callers hold the lock on paths alone. Where a
// result is optional, nothing means that they have been let go, and must start again.
class Vetting {
 public:
  Vetting(NameGuard& guard, UserVersions& versions, MakeOwn make)
      : guard_(guard), versions_(versions), make_(std::move(make)) {}

  struct Content {
    std::string bytes;
    mode_t mode = 0;
    int staged = -1;  // A file with no name that holds them, and that nobody can write.
  };
  // These fail with `protected_path` for a refusal, and leave it to the caller to tell of it.
  using Finding = std::optional<Result<>>;

  // For any such change but an open.
  std::optional<CallResult> make(TrappedCall& call, const Mutation& mutation, const Site& site, const Ruling& ruling,
                                 const LetGo& let_go);
  // Whether any content could be good enough.
  Finding may_replace(const Entry& entry, const Ruling& ruling, const LetGo& let_go);
  // `removed` is what the writer has just taken away from that name.
  Finding install(const Site& site, Need need, const Content& content, const std::optional<Content>& removed,
                  const LetGo& let_go);
  // Puts content there that has been judged already.
  Result<> put(const Site& site, const Content& content);
  std::optional<Content> take_removed(pid_t process, const std::string& path);

  // Keeps the content in the state directory, notes the denial, and gives its words.
  std::string turn_down(const std::string& path, const Content& content, const std::string& why);

 private:
  Finding ask(const std::function<std::optional<bool>()>& question, std::string_view otherwise, const LetGo& let_go);
  Finding require_version(const Entry& entry, const Version& version, const LetGo& let_go);
  Finding vet_removal(TrappedCall& call, const Entry& entry, const Ruling& ruling, const LetGo& let_go);
  Finding vet_in_place(const Mutation& mutation, const Entry& entry, const LetGo& let_go);
  Result<> keep_targets(const std::string& path, const std::string& before, const std::string& after);

  NameGuard& guard_;
  UserVersions& versions_;
  MakeOwn make_;
  std::mutex mutex_;
  std::map<pid_t, std::pair<std::string, Content>> removed_;  // The last that each process took away.
};

// The content of the regular file there.
Result<Vetting::Content> content_of(const Entry& entry);

}  // namespace beneath::broker
