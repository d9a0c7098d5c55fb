#include "sandbox-helper/broker/name_guard.hpp"

#include "common/base/path.hpp"

namespace beneath::broker {
namespace {

Ruling refusal(const Entry& entry, std::optional<std::string> rule) {
  return rule ? Ruling{Ruling::Kind::refuse, entry.path, std::move(*rule)} : Ruling{};
}

Ruling vetting(Vetted kind) { return {.kind = Ruling::Kind::vet, .vetted = kind}; }

Ruling judge_name(ProtectedNames& names, const Entry& entry, Change change) {
  Ruling ruling = refusal(entry, names.forbids(entry.path, change));
  if (ruling.kind != Ruling::Kind::allow || change == Change::remove || change == Change::metadata) return ruling;
  ruling.seals_config = entry.parent && names.seals_config(entry.path, change);
  ruling.must_be_alone = same_name(entry.name, "objects") || same_name(entry.name, "refs");
  return ruling;
}

Change change_for_symlink(const MakeSymlink& link, const Entry& entry) {
  // git init makes this link to learn whether links work.
  const bool is_git_probe = link.target == "testing" && entry.name.size() == 7 && entry.name.starts_with('t');
  return is_git_probe ? Change::make_probe_link : Change::make_link;
}

// Whether it leaves even a protected file as good as it was.
bool is_harmless(ProtectedNames& names, const SetMode& change, const Entry& entry) {
  const mode_t changed = (entry.file->stx_mode ^ change.mode) & 07777;
  // The owner can always open a directory again, and with the mode that it usually has.
  const bool reopens = (changed & S_IRWXU) != 0 && (changed & ~(change.mode & 0755)) == 0;
  // git init flips this bit of its config to learn whether modes work.
  return entry.is(S_IFDIR) ? reopens : changed == S_IXUSR && names.vetted_as(entry.path) == Vetted::config;
}

Ruling judge_link(ProtectedNames& names, const Site& site) {
  const auto& [to, from] = site;
  if ((from.parent || from.unsearchable) && !from.is(S_IFDIR)) {
    if (auto rule = names.forbids(from.path, Change::write)) return refusal(from, std::move(rule));
  }
  const auto kind = names.vetted_as(to.path);
  if (kind && from.parent && from.is(S_IFREG)) return vetting(*kind);
  return judge_name(names, to, from.is(S_IFLNK) ? Change::make_link : Change::write);
}

Ruling judge_move(ProtectedNames& names, const Entry& from, const Entry& to) {
  auto rule = names.forbids_move(from.path, to.path, from.file->stx_mode & S_IFMT);
  if (!rule) {
    const bool may_complete = same_name(to.name, "objects") || same_name(to.name, "refs");
    Ruling ruling = may_complete ? judge_name(names, to, Change::make_directory) : Ruling{};
    ruling.must_be_alone |= from.is(S_IFDIR) && names.depends_on_place(from.path, to.path);
    return ruling;
  }
  if (names.forbids(from.path, Change::remove)) return refusal(from, std::move(rule));
  if (from.is(S_IFDIR) && names.must_be_copied(from.path, to.path) && !names.forbids(to.path, Change::make_directory)) {
    return {Ruling::Kind::copy_instead};
  }
  return refusal(to, std::move(rule));
}

Ruling judge_rename(ProtectedNames& names, const Rename& rename, const Site& site) {
  const auto& [to, from] = site;
  const bool exchange = rename.flags == RENAME_EXCHANGE;
  const auto kind = names.vetted_as(to.path);
  if (kind && !exchange && from.is(S_IFREG) && from.path != to.path) {
    auto rule = names.forbids(from.path, Change::remove);
    return rule ? refusal(from, std::move(rule)) : vetting(*kind);
  }
  Ruling there = judge_move(names, from, to);
  if (!exchange || there.kind != Ruling::Kind::allow) return there;
  Ruling back = judge_move(names, to, from);
  if (back.kind != Ruling::Kind::allow) return back;
  // Only the config beside the destination is sealed.
  if (back.seals_config) return refusal(from, "it would make a git repository of the config beside it");
  there.must_be_alone |= back.must_be_alone;
  return there;
}

}  // namespace

NameGuard::Names NameGuard::names() {
  std::unique_lock lock(mutex_);
  // The helper has checked the globs, which are all that can fail.
  if (!names_) names_ = ProtectedNames::make(context_.spec.names, context_.places.other_trees()).value();
  return {std::move(lock), *names_};
}

Ruling NameGuard::judge(const Mutation& mutation, const Site& site) {
  const Entry& entry = site.at;
  const Names locked = names();
  ProtectedNames& rules = locked.rules;
  if (mutation.is<MakeDirectory>()) return judge_name(rules, entry, Change::make_directory);
  if (const auto* link = mutation.as<MakeSymlink>()) return judge_name(rules, entry, change_for_symlink(*link, entry));
  if (mutation.only_makes_name()) return judge_name(rules, entry, Change::write);
  if (mutation.is<MakeLink>()) return judge_link(rules, site);
  if (const auto* rename = mutation.as<Rename>()) return judge_rename(rules, *rename, site);
  if (mutation.is<Remove>()) return judge_name(rules, entry, Change::remove);

  const bool has_name = entry.parent || entry.unsearchable;
  if (!has_name || (!alters_file(mutation, entry) && !creates_name(mutation, entry))) return {};
  if (const auto* change = mutation.as<SetMode>(); change != nullptr && is_harmless(rules, *change, entry)) return {};
  Ruling ruling = judge_name(rules, entry, mutation.is<Open, Truncate>() ? Change::write : Change::metadata);
  if (ruling.kind == Ruling::Kind::allow || !mutation.is<Open>() || !entry.parent) return ruling;
  const auto kind = rules.vetted_as(entry.path);
  return kind ? vetting(*kind) : ruling;
}

bool NameGuard::protects(const std::string& path) { return names()->forbids(path, Change::write).has_value(); }

void NameGuard::note_done(const Mutation& mutation, const Site& site) {
  if (mutation.is<MakeDirectory>()) names()->note_new_directory(site.at.path);
}

Failure NameGuard::refuse(const char* operation, const std::string& path, std::string rule) {
  log_.note(Denial::Kind::protected_name, operation, path, std::move(rule));
  return error(EACCES);
}

}  // namespace beneath::broker
