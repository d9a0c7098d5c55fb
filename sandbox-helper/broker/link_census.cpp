#include "sandbox-helper/broker/link_census.hpp"

#include <dirent.h>
#include <fcntl.h>

#include <algorithm>

#include "common/base/file.hpp"
#include "common/base/path.hpp"

namespace beneath::broker {
namespace {

// Some filesystems take several spellings for one entry, so two names in one directory count only if both are listed.
std::size_t count_listed(int directory, const std::set<std::string>& names) {
  const auto entries = list_directory(directory, ".").value_or(std::vector<DirEntry>{});
  return std::ranges::count_if(entries, [&](const DirEntry& entry) { return names.contains(entry.name); });
}

// A name that the host moves between two looks would be counted twice. A write changes both times.
bool may_have_moved(const Status& before, const Status& now) {
  const auto differs = [](statx_timestamp a, statx_timestamp b) {
    return a.tv_sec != b.tv_sec || a.tv_nsec != b.tv_nsec;
  };
  return differs(before.stx_ctime, now.stx_ctime) && !differs(before.stx_mtime, now.stx_mtime);
}

}  // namespace

LinkCensus::Names LinkCensus::names_of(const Status& file) {
  std::unique_lock lock(mutex_);
  const auto known = index_.find(id_of(file));
  const Hints hints = known != index_.end() ? known->second : Hints{};
  const bool recent = Clock::now() < trusted_until_;
  const auto own = own_links_.find(id_of(file));
  Names names{.closed = closed_directory_};
  const bool may_be_unseen = !names.closed.empty() && own != own_links_.end() && own->second == file.stx_nlink;
  lock.unlock();

  // By the directory's id, since a bind mount can show it under two paths.
  std::map<FileId, std::set<std::string>> entries;
  for (const std::string& path : hints.paths) {
    const Location location = locate_true_name(bounds_.context().places, path);
    if (location.parent) location.await_other_changes();
    const auto there = bounds_.is_inside(location) ? location.status() : std::nullopt;
    const auto directory = there ? status_of(location.parent.get()) : std::nullopt;
    if (!directory || id_of(*there) != id_of(file) || there->stx_mnt_id != directory->stx_mnt_id) continue;
    names.moving |= may_have_moved(file, *there);
    std::set<std::string>& beside = entries[id_of(*directory)];
    if (!beside.insert(location.name).second) continue;
    if (beside.size() > 1 && count_listed(location.parent.get(), beside) < beside.size()) {
      beside.erase(location.name);
    } else {
      names.paths.push_back(path);
    }
  }
  const bool as_walked = hints.links_at_walk == file.stx_nlink && names.paths.size() == hints.paths.size();
  names.settled =
      names.paths.size() >= file.stx_nlink || (recent && as_walked && (names.closed.empty() || may_be_unseen));
  if (may_be_unseen && names.paths.size() < file.stx_nlink) names.unseen = file.stx_nlink - names.paths.size();
  return names;
}

std::string LinkCensus::walk_tree(const TrappedCall& call, const std::string& top, const FileId& wanted,
                                  Index& found) const {
  const Places& places = bounds_.context().places;
  std::string closed;
  for (std::vector<std::string> left{top}; !left.empty() && call.is_waiting();) {
    const std::string path = std::move(left.back());
    left.pop_back();
    const Fd directory = open_by_true_name(places, path);
    const auto entries = list_directory(directory.get(), ".");
    if (!entries) {
      const auto status = entries.error().error_number == EACCES ? status_of(directory.get()) : std::nullopt;
      if (status && status->stx_uid == ::geteuid()) closed = path;
      continue;
    }
    for (const DirEntry& entry : *entries) {
      if (entry.type == DT_DIR) {
        left.push_back(join_path(path, entry.name));
      } else if (const auto file = status_of(directory.get(), entry.name.c_str())) {
        if (file->stx_nlink < 2 && id_of(*file) != wanted) continue;
        Hints& hints = found[id_of(*file)];
        hints.paths.insert(join_path(path, entry.name));
        hints.links_at_walk = file->stx_nlink;
      }
    }
  }
  return closed;
}

void LinkCensus::walk(const TrappedCall& call, const Status& wanted) {
  const auto start = Clock::now();
  const Places& places = bounds_.context().places;
  Index found;
  std::string closed;
  const auto has_all = [&] { return found[id_of(wanted)].paths.size() >= wanted.stx_nlink; };
  for (const Place& place : places.list) {
    if (!place.writable() || !place.is_directory || place.use == Place::Use::shared || has_all()) continue;
    const Place* outer = place.path == "/" ? nullptr : places.writable_around(parent_of(place.path));
    if (outer != nullptr && outer->use != Place::Use::shared) continue;
    if (std::string met = walk_tree(call, place.path, id_of(wanted), found); !met.empty()) closed = std::move(met);
  }
  const bool whole = !has_all() && call.is_waiting();
  const std::lock_guard lock(mutex_);
  closed_directory_ = std::move(closed);
  if (whole) {
    // No walk sees into a shared directory.
    for (const std::string& path : index_[id_of(wanted)].paths) {
      const Place* place = places.writable_around(path);
      if (place != nullptr && place->use == Place::Use::shared) found[id_of(wanted)].paths.insert(path);
    }
    index_ = std::move(found);
    noted_ = 0;
    // However many such files a job changes, walks take a tenth of its time at most.
    trusted_until_ = Clock::now() + 10 * (Clock::now() - start);
  } else {
    for (auto& [file, hints] : found) index_[file].paths.merge(hints.paths);
  }
}

void LinkCensus::note_link(const Status& before, bool had_a_name) {
  const std::lock_guard lock(mutex_);
  const auto own = own_links_.find(id_of(before));
  const std::uint32_t known = own != own_links_.end() ? own->second : had_a_name ? 1 : 0;
  if (before.stx_nlink == known) own_links_[id_of(before)] = known + 1;
}

void LinkCensus::note_unlink(const Status& before) {
  const std::lock_guard lock(mutex_);
  const auto own = own_links_.find(id_of(before));
  if (own != own_links_.end() && --own->second == 0) own_links_.erase(own);
}

void LinkCensus::note_name(const Status& file, const std::string& path) {
  constexpr std::size_t kMostNoted = 100'000;
  const std::lock_guard lock(mutex_);
  if (++noted_ > kMostNoted) {
    index_.clear();
    own_links_.clear();
    noted_ = 0;
  }
  index_[id_of(file)].paths.insert(path);
}

void LinkCensus::forget_name(const Status& file, const std::string& path) {
  const std::lock_guard lock(mutex_);
  const auto known = index_.find(id_of(file));
  if (known != index_.end() && known->second.paths.erase(path) > 0 && known->second.paths.empty()) index_.erase(known);
}

}  // namespace beneath::broker
