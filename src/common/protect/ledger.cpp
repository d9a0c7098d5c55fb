#include "common/protect/ledger.hpp"

#include <sys/stat.h>

#include <span>

#include "common/base/file.hpp"
#include "common/base/hash.hpp"
#include "common/base/text.hpp"

// The lines are these. Each ends in " ." and starts after a newline of its own, so that a torn one harms no other.
//   disk PATH VERSION
//   begin TURN ERA ID...
//   end TURN ID...        TURN is 0 if none ends.
//   target NAME USERS LEFT
namespace beneath {
namespace {

std::string digest(std::string_view text) { return sha256_hex(text).substr(0, 40); }
std::string digest(const Version& version) { return digest(cat(version.mode, ' ', version.content)); }

std::string line_of(std::string words, const Ledger::Ids& ids = {}) {
  for (const std::string& id : ids) words += cat(' ', id);
  return cat('\n', words, " .\n");
}

// The process that has a turn holds the byte with its number.
struct flock byte_of(Ledger::Turn turn, short type) {
  return {.l_type = type, .l_start = static_cast<off_t>(turn), .l_len = 1};
}

}  // namespace

Result<Version> Version::read(int directory, const std::string& path) {
  struct stat status{};
  if (::fstatat(directory, path.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) return fail_errno(path);
  if (!S_ISREG(status.st_mode) && !S_ISLNK(status.st_mode)) return fail_errno(path, ENOENT);
  std::string content =
      TRY(S_ISLNK(status.st_mode) ? read_link(directory, path) : read_file(directory, path, kMaxBytes));
  return Version{S_ISLNK(status.st_mode) ? kLink : mode_of_file(status.st_mode), std::move(content)};
}

Result<> Ledger::catch_up() {
  struct stat status{};
  if (::fstat(file_, &status) != 0) return fail_errno(kFileName);
  if (status.st_size <= read_) return {};
  std::string text(status.st_size - read_, '\0');
  if (::pread(file_, text.data(), text.size(), read_) != std::ssize(text)) return fail_errno(kFileName, EIO);
  text.resize(text.rfind('\n') + 1);
  read_ += std::ssize(text);
  for (const std::string_view line : split(text, '\n')) replay(line);
  return {};
}

void Ledger::replay(std::string_view line) {
  if (!line.ends_with(" .")) return;
  const auto words = split(line.substr(0, line.size() - 2), ' ');
  if (words.size() < 2) return;
  const Turn turn = parse_number<Turn>(words[1]).value_or(0);
  if (words[0] == "disk" && words.size() == 3) {
    on_disk_[std::string(words[1])].emplace(words[2]);
  } else if (words[0] == "target" && words.size() == 4) {
    targets_[std::string(words[1])] = {std::string(words[2]), std::string(words[3])};
  } else if (words[0] == "begin" && words.size() >= 3) {
    const bool quiet = open_.empty() && parse_number<Era>(words[2]) == era_;
    for (const std::string_view id : std::span(words).subspan(3)) {
      if (quiet && users_.emplace(id).second) tips_.emplace_back(id, era_);
    }
    open_.insert(turn);
    ++era_;
  } else if (words[0] == "end") {
    for (const std::string_view id : std::span(words).subspan(2)) made_.emplace(id, era_);
    if (!made_.empty()) first_made_ = std::min(first_made_, era_);
    open_.erase(turn);
  }
}

Result<> Ledger::append(std::string_view lines) {
  // In one call, so that no other line can come between.
  const ssize_t written = ::write(file_, lines.data(), lines.size());
  if (written != std::ssize(lines))
    return fail_errno("the ledger in the state directory", written < 0 ? errno : ENOSPC);
  return catch_up();
}

Result<> Ledger::note_on_disk(std::string_view path, const Version& version) {
  if (was_on_disk(path, &version)) return {};
  return append(line_of(cat("disk ", digest(path), ' ', digest(version))));
}

bool Ledger::was_on_disk(std::string_view path, const Version* version) const {
  const auto versions = on_disk_.find(digest(path));
  return versions != on_disk_.end() && (version == nullptr || versions->second.contains(digest(*version)));
}

std::vector<Ledger::Turn> Ledger::abandoned_turns() const {
  std::vector<Turn> abandoned;
  for (const Turn turn : open_) {
    struct flock holder = byte_of(turn, F_WRLCK);
    if (!own_.contains(turn) && ::fcntl(file_, F_GETLK, &holder) == 0 && holder.l_type == F_UNLCK) {
      abandoned.push_back(turn);
    }
  }
  return abandoned;
}

Result<Ledger::Turn> Ledger::begin_turn(const Ids& tips, Era read_in) {
  const Turn turn = parse_number<Turn>(random_name(12), 16).value() + 1;
  struct flock held = byte_of(turn, F_WRLCK);
  if (::fcntl(file_, F_SETLK, &held) != 0) return fail_errno(kFileName);
  Ids fresh = tips;
  std::erase_if(fresh, [&](const std::string& id) { return knows(id); });
  TRY(append(line_of(cat("begin ", turn, ' ', read_in), fresh)));
  own_.insert(turn);
  return turn;
}

Result<> Ledger::end_turn(std::optional<Turn> turn, const Ids& made) {
  if (!turn && made.empty()) return {};
  TRY(append(line_of(cat("end ", turn.value_or(0)), made)));
  if (!turn) return {};
  struct flock released = byte_of(*turn, F_UNLCK);
  ::fcntl(file_, F_SETLK, &released);
  own_.erase(*turn);
  return {};
}

bool Ledger::made_by(Era era, const std::string& id) const {
  const auto made = made_.find(id);
  return made != made_.end() && made->second <= era;
}

// What stands in the config, and is not what a sandbox left there, is the user's.
Ledger::Target Ledger::target_after(std::string_view config, const std::string& name, const PushTargets& before,
                                    const PushTargets& after) const {
  const auto known = targets_.find(digest(cat(config, '\0', name)));
  Target target = known != targets_.end() ? known->second : Target{};
  if (before.contains(name) && digest(before.at(name)) != target.left) target.users = digest(before.at(name));
  target.left = after.contains(name) ? digest(after.at(name)) : "-";
  return target;
}

std::optional<std::string> Ledger::forbids_targets(std::string_view config, const PushTargets& before,
                                                   const PushTargets& after) const {
  for (const auto& [name, urls] : after) {
    const Target target = target_after(config, name, before, after);
    const bool changed = !before.contains(name) || before.at(name) != urls;
    if (changed && target.users != "-" && target.users != target.left) return cat("it changes the URL of ", name);
  }
  return std::nullopt;
}

Result<> Ledger::note_targets(std::string_view config, const PushTargets& before, const PushTargets& after) {
  PushTargets all = before;
  all.insert(after.begin(), after.end());
  std::string lines;
  for (const auto& [name, unused] : all) {
    const std::string key = digest(cat(config, '\0', name));
    const Target target = target_after(config, name, before, after);
    if (const auto known = targets_.find(key); known != targets_.end() && known->second == target) continue;
    lines += line_of(cat("target ", key, ' ', target.users, ' ', target.left));
  }
  return lines.empty() ? Result<>() : append(lines);
}

}  // namespace beneath
