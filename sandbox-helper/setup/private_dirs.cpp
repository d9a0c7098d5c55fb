#include "sandbox-helper/setup/private_dirs.hpp"

#include <sys/stat.h>

#include "common/base/file.hpp"
#include "common/base/path.hpp"
#include "common/journal/store.hpp"
#include "common/protect/ledger.hpp"
#include "sandbox-helper/broker/context.hpp"
#include "sandbox-helper/step.hpp"

namespace beneath {
namespace {

// Whatever stands in a directory's place is removed, not followed.
Result<Fd> enter_directory(int home, std::string_view path) {
  Fd current = TRY(open_at(home, ".", O_PATH));
  for (const std::string_view part : split(path, '/')) {
    const std::string name(part);
    auto next = open_beneath(current.get(), name, O_PATH | O_DIRECTORY);
    // An earlier run may have taken our rights to it away.
    if (next && ::faccessat(current.get(), name.c_str(), R_OK | W_OK | X_OK, 0) != 0) {
      ::chmod(path_of_fd(next->get()).c_str(), S_IRWXU);
    }
    if (!next) {
      ::unlinkat(current.get(), name.c_str(), 0);
      ::mkdirat(current.get(), name.c_str(), S_IRWXU);
      next = open_beneath(current.get(), name, O_PATH | O_DIRECTORY);
    }
    current = TRY(std::move(next));
  }
  return current;
}

mode_t mode_of(const Seed& seed) { return seed.kind == Seed::Kind::program ? S_IRWXU : S_IRUSR | S_IWUSR; }

bool is_planted(int home, const Seed& seed) {
  if (seed.kind == Seed::Kind::symlink) return read_link(home, seed.path) == seed.content;
  if (seed.kind == Seed::Kind::file_if_missing)
    return ::faccessat(home, seed.path.c_str(), F_OK, AT_SYMLINK_NOFOLLOW) == 0;
  if (seed.kind == Seed::Kind::directory) return open_beneath(home, seed.path, O_PATH | O_DIRECTORY).has_value();
  if (seed.kind == Seed::Kind::absent) return !open_beneath(home, seed.path, O_PATH | O_NOFOLLOW);
  const auto file = open_beneath(home, seed.path, O_RDONLY | O_NONBLOCK);
  struct stat status{};
  if (!file || ::fstat(file->get(), &status) != 0 || (status.st_mode & ALLPERMS) != mode_of(seed)) return false;
  return read_all(file->get(), seed.content.size()) == seed.content;
}

Result<> plant(int home, const Seed& seed) {
  const bool is_directory = seed.kind == Seed::Kind::directory;
  const Fd parent = TRY(enter_directory(home, is_directory ? seed.path : parent_of(seed.path)));
  if (is_directory) return {};
  const std::string name(last_component(seed.path));
  if (seed.kind == Seed::Kind::absent) {
    ::unlinkat(parent.get(), name.c_str(), 0);
    return {};
  }
  const auto make = [&](const std::string& draft) -> Result<> {
    if (seed.kind == Seed::Kind::symlink)
      return checked(::symlinkat(seed.content.c_str(), parent.get(), draft.c_str()), seed.path);
    const Fd file = TRY(open_at(parent.get(), draft, O_WRONLY | O_CREAT | O_EXCL, mode_of(seed)));
    return write_all(file.get(), seed.content);
  };
  // Another run in this workspace may be reading the old one.
  Result<> planted = put_in_place(parent.get(), name, make);
  if (planted || planted.error().code != Code::is_a_directory) return planted;
  TRY(remove_tree(parent.get(), name));
  return put_in_place(parent.get(), name, make);
}

}  // namespace

Result<Fd> open_own_directory(const std::string& path) {
  constexpr int kFlags = O_PATH | O_DIRECTORY | O_NOFOLLOW;
  auto directory = open_at(AT_FDCWD, path, kFlags);
  if (!directory) {
    TRY(make_directories(path, S_IRWXU));
    directory = TRY(open_at(AT_FDCWD, path, kFlags));
  }
  struct stat status{};
  TRY(checked(::fstat(directory->get(), &status), path));
  if (status.st_uid != ::geteuid() || (status.st_mode & (S_IWGRP | S_IWOTH)) != 0) {
    return fail(Code::permission_denied, cat(path, " belongs to another user, or others can write to it"));
  }
  return directory;
}

Result<StateFiles> prepare_state(const Spec& spec) {
  const Fd state = TRY(open_own_directory(spec.state_dir));
  struct stat home{};
  if (::fstatat(state.get(), "home", &home, AT_SYMLINK_NOFOLLOW) != 0) {
    TRY(make_directories(spec.home(), S_IRWXU));
  } else if (!S_ISDIR(home.st_mode)) {
    return fail_errno(spec.home(), ENOTDIR);
  } else if ((home.st_mode & S_IRWXU) != S_IRWXU) {
    TRY(checked(::fchmodat(state.get(), "home", S_IRWXU, 0), spec.home()));
  }
  constexpr int kOwnFile = O_RDWR | O_CREAT | O_NOFOLLOW;
  Fd lock = TRY(open_at(state.get(), "lock", kOwnFile, S_IRUSR | S_IWUSR));
  const Fd shared = spec.names.ledger_dir.empty() ? Fd() : TRY(open_own_directory(spec.names.ledger_dir));
  Fd ledger = TRY(open_at((shared ? shared : state).get(), Ledger::kFileName, kOwnFile | O_APPEND, S_IRUSR | S_IWUSR));
  const auto open_refused = [&] {
    return open_at(state.get(), broker::kRefusedDirName, O_PATH | O_DIRECTORY | O_NOFOLLOW);
  };
  auto refused = open_refused();
  if (!refused) ::mkdirat(state.get(), broker::kRefusedDirName, S_IRWXU);
  Fd refused_dir = TRY(refused ? std::move(refused) : open_refused());
  return StateFiles{std::move(lock), std::move(ledger), std::move(refused_dir)};
}

Fd open_undo_store(const Spec& spec) {
  if (spec.undo.store.empty()) return {};
  Fd store = open_own_directory(spec.undo.store).value_or(Fd());
  if (store && ::faccessat(store.get(), journal::kRootName, F_OK, 0) != 0) {
    (void)put_in_place(store.get(), journal::kRootName, [&](const std::string& draft) -> Result<> {
      return write_all(TRY(open_at(store.get(), draft, O_WRONLY | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR)).get(),
                       spec.root());
    });
  }
  return store;
}

Result<> mark_as_running(const Spec& spec, int lock_file) {
  struct flock mark{.l_type = F_RDLCK, .l_start = journal::kFirstLauncherByte + spec.undo.launcher, .l_len = 1};
  const bool pruned = ::fcntl(lock_file, F_OFD_SETLK, &mark) != 0 && errno == EAGAIN;
  return pruned ? fail(Code::busy, "`beneath prune` is removing it; try again") : Result<>();
}

Result<> plant_seeds(const std::string& home, const std::vector<Seed>& seeds) {
  const Fd directory = TRY(open_at(AT_FDCWD, home, O_PATH | O_DIRECTORY));
  for (const Seed& seed : seeds) {
    if (!is_planted(directory.get(), seed)) TRY(plant(directory.get(), seed));
  }
  return {};
}

std::string own_directory_in(const std::string& base) { return join_path(base, cat("beneath-", ::geteuid())); }

Result<TempDirectory> TempDirectory::make(const std::string& base) {
  const std::string parent_path = own_directory_in(base);
  Fd parent = TRY(open_own_directory(parent_path));
  TempDirectory temp{join_path(parent_path, random_name(10)), std::move(parent)};
  TRY(checked(::mkdirat(temp.parent.get(), std::string(last_component(temp.path)).c_str(), S_IRWXU), temp.path));
  return temp;
}

void TempDirectory::remove() const {
  if (parent) (void)remove_tree(parent.get(), std::string(last_component(path)));
}

}  // namespace beneath
