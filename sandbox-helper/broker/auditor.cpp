#include "sandbox-helper/broker/auditor.hpp"

#include <algorithm>
#include <thread>

#include "common/base/file.hpp"
#include "common/base/path.hpp"
#include "common/base/text.hpp"
#include "common/protect/audit.hpp"

namespace beneath::broker {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kMaxHeld = 128;

}  // namespace

void Auditor::note_done(const Site& site, const Ruling& ruling) {
  for (const Entry* entry : {&site.at, &site.from}) {
    const int parent = entry->parent.get();
    if (ruling.may_make_repository && entry->parent && git::has_repository_names(parent, ".")) hold(parent);
  }
}

void Auditor::note_way(const Ruling& ruling) {
  for (const std::string& path : ruling.near_repositories) hold(open_by_true_name(guard_.context().places, path).get());
}

void Auditor::hold(int directory) {
  const auto status = status_of(directory);
  const std::lock_guard lock(mutex_);
  if (!status || std::ranges::count(directories_, id_of(*status), &std::pair<FileId, Fd>::first) > 0) return;
  directories_.emplace_back(id_of(*status), Fd(::fcntl(directory, F_DUPFD_CLOEXEC, 0)));
  // One that cannot be held is looked at now, which is as safe and only less patient.
  if (!directories_.back().second) audit(directory);
  if (directories_.size() <= kMaxHeld) return;
  audit(directories_.front().second.get());
  directories_.pop_front();
}

void Auditor::finish() {
  const std::lock_guard lock(mutex_);
  if (directories_.empty()) return;
  const auto end = Clock::now() + 5s;
  for (const auto& [id, directory] : directories_) {
    Locks::Held held(locks_);
    const std::string path = read_link(AT_FDCWD, path_of_fd(directory.get())).value_or("/");
    // Not even a sandbox that is stopped may keep this from happening.
    while (!held.take_tree(path) && Clock::now() < end) std::this_thread::sleep_for(50us);
    audit(directory.get());
  }
  guard_.outdate_table();
}

void Auditor::audit(int directory) {
  const std::string path = read_link(AT_FDCWD, path_of_fd(directory)).value_or("");
  std::vector<NamedFile> travelling;
  bool named = false;
  if (const auto names = guard_.names(); path.empty() || !tree_of(names->table(), path).empty()) {
    travelling = names->scanner().travelling();
    named = !path.empty() && is_git_dir_by_name(names->table(), path);
  } else {
    return;
  }
  // The command may have closed it to us, and could open it again in a later run.
  const mode_t mode = status_of(directory).value_or(Status{}).stx_mode & 07777;
  const auto set_mode = [&](mode_t to) {
    if ((mode & S_IRWXU) == S_IRWXU) return;
    Site site;
    site.at.path = path;
    site.at.object = Fd(::fcntl(directory, F_DUPFD_CLOEXEC, 0));
    (void)make_({"chmod", SetMode{to}}, site);
  };
  set_mode(mode | S_IRWXU);
  for (const std::string& part : active_parts_of(directory, travelling, named)) set_aside(directory, path, part);
  set_mode(mode);
}

void Auditor::set_aside(int directory, const std::string& path, const std::string& part) {
  const std::string whole = join_path(path, part);
  if (is_unprotected(guard_.names()->table(), whole)) return;
  const Fd parent = open_beneath(directory, std::string(parent_of(part)), O_PATH | O_DIRECTORY).value_or(Fd());
  const std::string aside = cat(whole, ".refused-", random_name(6));
  Site site = site_of(parent.get(), aside);
  site.from = site_of(parent.get(), whole).at;
  if (!site.from.file) return;
  // Removing needs no space on the disk.
  const bool kept = make_({"rename", Rename{0}}, site).has_value();
  if (!kept) (void)make_({"remove", Remove{}}, {std::move(site.from)});
  const std::string_view why = "its directory has become a git repository";
  guard_.log().note(Denial::Kind::set_aside, "write", whole,
                    kept ? cat(why, "; now ", last_component(aside)) : cat(why));
}

}  // namespace beneath::broker
