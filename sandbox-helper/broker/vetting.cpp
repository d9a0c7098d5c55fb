#include "sandbox-helper/broker/vetting.hpp"

#include <thread>

#include "common/base/file.hpp"
#include "common/base/hash.hpp"
#include "common/base/path.hpp"
#include "common/base/text.hpp"
#include "common/protect/provenance.hpp"

namespace beneath::broker {
namespace {

constexpr std::size_t kMaxRemembered = 16;
constexpr std::string_view kNotUsers = "it is not a version that the user had there";

Failure objection(std::string_view why) { return fail(Code::protected_path, std::string(why)); }

bool is_passed(const Vetting::Finding& finding) { return finding && *finding; }

// It must not be hidden from the programs that read it, nor be opened to other users.
bool is_fit_mode(mode_t mode, const Entry& entry) {
  const mode_t before = entry.file ? entry.file->stx_mode : S_IWGRP;
  return (mode & S_IRUSR) != 0 && (mode & ~before & (S_ISUID | S_ISGID | S_IWGRP | S_IWOTH)) == 0;
}

}  // namespace

Result<Vetting::Content> content_of(const Entry& entry) {
  if (!entry.is(S_IFREG)) return error(entry.is(S_IFDIR) ? EISDIR : EACCES);
  std::string bytes = TRY(entry.parent ? read_file(entry.parent.get(), entry.name, Version::kMaxBytes)
                                       : read_file(AT_FDCWD, path_of_fd(entry.object.get()), Version::kMaxBytes));
  return Vetting::Content{std::move(bytes), entry.file->stx_mode & 0777U};
}

Vetting::Finding Vetting::ask(const std::function<std::optional<bool>()>& question, std::string_view otherwise,
                              const LetGo& let_go) {
  if (const auto answer = question()) return *answer ? Result<>() : objection(otherwise);
  while (let_go() && !question()) std::this_thread::yield();
  return std::nullopt;
}

Vetting::Finding Vetting::require_version(const Entry& entry, const Version& version, const LetGo& let_go) {
  Finding finding = ask([&] { return versions_.had(entry.path, &version); }, kNotUsers, let_go);
  if (!is_passed(finding) || !entry.file) return finding;
  return Version::read(entry.parent.get(), entry.name).and_then([&](const Version& present) {
    return versions_.note(entry.path, present);
  });
}

Vetting::Finding Vetting::may_replace(const Entry& entry, const Ruling& ruling, const LetGo& let_go) {
  if (ruling.to_put != Need::users_version && ruling.to_put != Need::included_config) return Result<>();
  if (entry.file) return entry.file->stx_size <= Version::kMaxBytes ? Result<>() : objection(ruling.rule);
  return ask([&] { return versions_.had(entry.path, nullptr); }, ruling.rule, let_go);
}

Vetting::Finding Vetting::vet_removal(TrappedCall& call, const Entry& entry, const Ruling& ruling,
                                      const LetGo& let_go) {
  const bool free = ruling.to_remove == Need::nothing;
  if (!free) {
    Finding finding = ask([&] { return versions_.is_tracked(entry.path); }, ruling.rule, let_go);
    if (!is_passed(finding)) return finding;
  }
  auto version = Version::read(entry.parent.get(), entry.name);
  const Result<> noted = version ? versions_.note(entry.path, *version) : Failure(version.error());
  if (!noted) return free ? Result<>() : objection(noted.error().message);
  // What is remembered is put back if its successor is refused.
  if (!was_always_guarded(guard_.names()->scanner(), entry.path)) return Result<>();
  const std::lock_guard lock(mutex_);
  if (removed_.size() == kMaxRemembered) removed_.erase(removed_.begin());
  if (entry.is(S_IFREG)) {
    removed_[call.process().value_or(0)] = {entry.path, {std::move(version->content), entry.file->stx_mode & 0777U}};
  }
  return Result<>();
}

std::optional<Vetting::Content> Vetting::take_removed(pid_t process, const std::string& path) {
  const std::lock_guard lock(mutex_);
  auto last = removed_.extract(process);
  return last && last.mapped().first == path ? std::optional(std::move(last.mapped().second)) : std::nullopt;
}

// A new link, or a new mode.
Vetting::Finding Vetting::vet_in_place(const Mutation& mutation, const Entry& entry, const LetGo& let_go) {
  if (const auto* link = mutation.as<MakeSymlink>()) {
    if (entry.status()) return Result<>(error(EEXIST));
    if (!guard_.names()->may_lead_to(entry.path, link->target))
      return objection("a command may have written its target");
    return require_version(entry, {Version::kLink, link->target}, let_go);
  }
  const mode_t mode = std::get<SetMode>(mutation.action).mode;
  auto content = content_of(entry);
  if (!content || !is_fit_mode(mode, entry) || entry.file->stx_nlink > 1) return objection(kNotUsers);
  return require_version(entry, {Version::mode_of_file(mode), std::move(content->bytes)}, let_go);
}

std::optional<CallResult> Vetting::make(TrappedCall& call, const Mutation& mutation, const Site& site,
                                        const Ruling& ruling, const LetGo& let_go) {
  const auto* rename = mutation.as<Rename>();
  const auto failure = [&](const Entry& entry, const Error& cause) {
    return cause.code == Code::protected_path ? guard_.refuse(mutation.operation, entry.path, cause.message)
                                              : error(cause.error_number != 0 ? cause.error_number : EACCES);
  };
  if (rename != nullptr && rename->flags == RENAME_NOREPLACE && site.at.file) return error(EEXIST);
  const Entry& leaving = rename != nullptr ? site.from : site.at;
  const Finding removal = ruling.to_remove ? vet_removal(call, leaving, ruling, let_go) : Result<>();
  if (!removal) return std::nullopt;
  if (!*removal) return failure(leaving, removal->error());

  const bool copies = ruling.to_put != Need::nothing && mutation.is<Rename, MakeLink>();
  const Finding allowed = ruling.to_put == Need::nothing ? Result<>()
                          : copies                       ? may_replace(site.at, ruling, let_go)
                                                         : vet_in_place(mutation, site.at, let_go);
  if (!allowed) return std::nullopt;
  if (!*allowed && copies && rename != nullptr && allowed->error().code == Code::protected_path) {
    // The program is about to remove its draft, which may hold a choice of the user's.
    if (const auto draft = content_of(site.from)) {
      turn_down(site.at.path, *draft, allowed->error().message);
      return error(EACCES);
    }
  }
  if (!*allowed) return failure(site.at, allowed->error());
  if (!copies) return call.as_caller([&] { return make_(mutation, site); });

  // Our own copy goes in, so that no descriptor or other name of the original can change it afterwards.
  const auto content = content_of(site.from);
  if (!content) return failure(site.at, {Code::protected_path, content.error().message});
  if (call.has_own_domain()) return error(EXDEV);
  const Finding installed = install(site, ruling.to_put, *content, std::nullopt, let_go);
  if (!installed) return std::nullopt;
  if (!*installed && installed->error().code == Code::protected_path) {
    turn_down(site.at.path, *content, installed->error().message);
    return error(EACCES);
  }
  if (!*installed) return failure(site.at, installed->error());
  if (rename == nullptr) return Reply{};
  return make_({mutation.operation, Remove{}}, site_of(site.from.parent.get(), site.from.path));
}

Result<> Vetting::keep_targets(const std::string& path, const std::string& before, const std::string& after) {
  std::vector<git::ConfigEntry> included;
  if (const auto names = guard_.names(); path == names->table().common_dir + "/config") {
    included = names->scanner().included();
  } else {
    return {};
  }
  const auto targets_in = [&](const std::string& text) {
    auto entries = git::parse_config(text).value_or(std::vector<git::ConfigEntry>{});
    entries.insert(entries.end(), included.begin(), included.end());
    return push_targets_of(entries);
  };
  return versions_.change_targets(path, targets_in(before), targets_in(after));
}

Vetting::Finding Vetting::install(const Site& site, Need need, const Content& content,
                                  const std::optional<Content>& removed, const LetGo& let_go) {
  const Entry& entry = site.at;
  if (need == Need::nothing) return put(site, content);
  const auto present = entry.file ? content_of(entry) : removed.value_or(Content{"", content.mode});
  if (!present) return Failure(present.error());
  if (need != Need::users_version) {
    if (auto why = guard_.names()->vet(need, entry.path, present->bytes, content.bytes)) return objection(*why);
  }
  if (need == Need::users_version || need == Need::included_config) {
    if (!is_fit_mode(content.mode, entry)) return objection("its mode would change who can read or write it");
    Finding finding = require_version(entry, {Version::mode_of_file(content.mode), content.bytes}, let_go);
    return is_passed(finding) ? put(site, content) : finding;
  }
  if (Result<> kept = keep_targets(entry.path, present->bytes, content.bytes); !kept) return kept;
  // The old file's readers are kept.
  return put(site, {content.bytes, present->mode & 0777, present->mode == content.mode ? content.staged : -1});
}

Result<> Vetting::put(const Site& site, const Content& content) {
  TRY(make_({"write", Install{content.bytes, content.mode, content.staged}}, site));
  return {};
}

std::string Vetting::turn_down(const std::string& path, const Content& content, const std::string& why) {
  const Context& context = guard_.context();
  const std::string name = cat(sha256_hex(content.bytes).substr(0, 16), '-', clip(last_component(path), 100));
  const Result<> kept =
      open_at(context.refused_dir.get(), name, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW, S_IRUSR | S_IWUSR)
          .and_then([&](const Fd& file) { return write_all(file.get(), content.bytes); });
  std::string words = cat(why, ", so the name is as it was");
  if (kept) {
    words += cat("; to accept the new content, read it and run outside the sandbox: install -D -m ",
                 (content.mode & S_IXUSR) != 0 ? "755 " : "644 ",
                 shell_quote(cat(context.spec.state_dir, '/', kRefusedDirName, '/', name)), ' ', shell_quote(path));
  }
  guard_.log().note(Denial::Kind::protected_name, "write", path, words);
  return words;
}

}  // namespace beneath::broker
