#include "launcher/workspace/workspace_sandbox.hpp"

#include <dirent.h>
#include <linux/openat2.h>
#include <sys/stat.h>

#include <array>
#include <climits>
#include <mutex>
#include <vector>

#include "common/base/file.hpp"
#include "common/base/path.hpp"
#include "common/base/text.hpp"
#include "common/protect/protected_names.hpp"
#include "launcher/workspace/resolve.hpp"
#include "launcher/workspace/spelling.hpp"

namespace beneath {
namespace {

Result<> refuse_if(std::optional<std::string> rule, std::string_view relative) {
  if (!rule) return {};
  std::string glob;
  for (const char c : relative)
    glob += std::string_view("*?[]{}\\").find(c) == std::string_view::npos ? cat(c) : cat('\\', c);
  return Failure(Error{Code::protected_path,
                       cat(relative, " is protected (", *rule, "); --unprotect ", shell_quote(glob), " allows it"),
                       {{"rule", *rule}}});
}

}  // namespace

struct WorkspaceSandbox::State {
  State(std::string path, Fd fd, ProtectedNames rules)
      : root(std::move(path)), root_fd(std::move(fd)), names(std::move(rules)) {}

  // Names the path in the message, and fills in the context.
  template <class T>
  Result<T> about(std::string_view path, std::string_view operation, Result<T> result) const {
    if (result) return result;
    constexpr std::size_t kShownOfOverlong = 40;
    const std::string shown = path.size() < PATH_MAX ? cat(path) : cat(path.substr(0, kShownOfOverlong), "...");
    Error& error = result.error();
    if (!shown.empty() && !error.message.starts_with(shown + " ")) error.message = cat(shown, ": ", error.message);
    error.context.insert({{"path", shown}, {"root", root}, {"operation", std::string(operation)}});
    return result;
  }

  // The sandbox holds on to the directory, not to its name, so its work would go wherever the directory has gone.
  Result<> require_root_in_place() const {
    const Fd named = open_resolved(AT_FDCWD, root.c_str(), O_PATH | O_DIRECTORY, 0, RESOLVE_NO_SYMLINKS);
    if (!named && errno != ENOENT && errno != ENOTDIR && errno != ELOOP) return fail_errno(root);
    struct stat now{};
    struct stat held{};
    if (named && ::fstat(named.get(), &now) == 0 && ::fstat(root_fd.get(), &held) == 0 && now.st_dev == held.st_dev &&
        now.st_ino == held.st_ino) {
      return {};
    }
    return fail(Code::invalid_root,
                cat("the workspace ", root, " has been moved, removed or replaced since it was opened"));
  }

  // A listing shows some bytes of a name as \xNN. That text names the entry too, unless another is really called so.
  std::string unescaped(std::string_view shown) const {
    std::string path(shown);
    if (shown.size() >= PATH_MAX || shown.find("\\x") == std::string_view::npos) return path;
    const auto is_there = [&](const std::string& start) {
      const auto found = resolve_path(root, root_fd.get(), start, FinalLink::keep);
      return found && found->kind != FileKind::missing;
    };
    for (const std::string_view part : split(shown, '/')) {
      const auto name = name_shown_as(part);
      const std::size_t at = path.size() - (shown.end() - part.begin());
      if (name && is_there(path.substr(0, at) + *name) && !is_there(path.substr(0, at + part.size()))) {
        path.replace(at, part.size(), *name);
      }
    }
    return path;
  }

  Result<Resolution> resolve(std::string_view path, FinalLink final_link, Trace* trace) const {
    TRY(require_root_in_place());
    if (path == "~" || path.starts_with("~/")) {
      return fail(Code::invalid_path,
                  "~ does not stand for a home directory here; give the path from the workspace "
                  "root, or start it with ./~ for a directory that is called ~");
    }
    return resolve_path(root, root_fd.get(), unescaped(path), final_link, trace);
  }

  // A name in a directory, which is what removing and moving act on.
  Result<Resolution> find_entry(std::string_view path, Trace* trace) const {
    Resolution entry = TRY(resolve(path, FinalLink::keep, trace));
    if (entry.relative == ".") return fail(Code::invalid_path, "the workspace root itself cannot be removed or moved");
    const std::string_view last = split(path, '/').back();
    if (last == "." || last == "..") {
      return fail(Code::invalid_path, cat("a path to remove or move cannot end in \"", last, "\"; give its name"));
    }
    if (entry.wants_directory && entry.kind != FileKind::missing) TRY(require_directory(entry));
    return entry;
  }

  static Result<> require_directory(const Resolution& found) {
    if (found.kind == FileKind::directory) return {};
    return fail(Code::not_a_directory, cat(found.relative, " is not a directory"));
  }

  Result<> require_present(const Resolution& found) const {
    if (found.kind != FileKind::missing) return {};
    Error error{Code::not_found, cat(found.first_missing, " does not exist")};
    if (const auto stored = stored_spelling(root_fd.get(), found.relative)) {
      error.message += cat("; did you mean ", *stored, " (the same letters in another Unicode form)?");
      error.context["suggestion"] = *stored;
    }
    return Failure(std::move(error));
  }

  void refresh_names() {
    const std::lock_guard lock(mutex);
    names.refresh();
  }

  Result<> permit(std::string_view relative, Change change) {
    const std::lock_guard lock(mutex);
    return refuse_if(names.forbids(join_path(root, relative), change), relative);
  }

  // A directory goes with all that it holds, and the executor knows nothing of protected names.
  Result<> permit_removing_below(const std::string& top) {
    for (std::vector<std::string> directories{top}; !directories.empty();) {
      const std::string directory = std::move(directories.back());
      directories.pop_back();
      const Fd listing = TRY(open_beneath(root_fd.get(), directory, O_RDONLY | O_DIRECTORY));
      const auto entries = TRY(list_directory(listing.get()));
      for (const DirEntry& entry : entries) {
        std::string path = join_path(directory, entry.name);
        TRY(permit(path, Change::remove));
        if (entry.type == DT_DIR) directories.push_back(std::move(path));
      }
    }
    return {};
  }

  Result<Resolution> find_removable(std::string_view path, Trace* trace) {
    Resolution found = TRY(find_entry(path, trace));
    TRY(require_present(found));
    TRY(permit(found.relative, Change::remove));
    return found;
  }

  Result<> permit_missing_parents(const Resolution& found) {
    if (found.kind != FileKind::missing) return {};
    const std::string_view path = found.relative;
    for (auto end = found.first_missing.size(); end < path.size(); end = path.find('/', end + 1)) {
      TRY(permit(path.substr(0, end), Change::make_directory));
    }
    return {};
  }

  Result<> permit_move(const Resolution& from, const Resolution& to) {
    if (to.wants_directory) TRY(require_directory(from));
    TRY(permit_missing_parents(to));
    const std::lock_guard lock(mutex);
    const std::string destination = join_path(root, to.relative);
    const bool blames_destination = from.kind != FileKind::directory || names.forbids(destination, Change::write);
    return refuse_if(names.forbids_move(join_path(root, from.relative), destination),
                     blames_destination ? to.relative : from.relative);
  }

  Result<Resolution> judge(std::string_view path, Operation operation, Trace* trace) {
    if (operation != Operation::read && operation != Operation::chdir) refresh_names();
    Resolution found =
        TRY(operation == Operation::remove ? find_removable(path, trace) : resolve(path, FinalLink::follow, trace));
    if (trace != nullptr) trace->relative = found.relative;
    switch (operation) {
      case Operation::read:
        TRY(require_present(found));
        break;
      case Operation::chdir:
        TRY(require_present(found));
        TRY(require_directory(found));
        break;
      case Operation::write:
        if (found.wants_directory) return fail(Code::is_a_directory, "the name of a new file cannot end in a slash");
        TRY(permit(found.relative, Change::write));
        TRY(permit_missing_parents(found));
        break;
      case Operation::make_directory:
        if (found.kind == FileKind::missing) TRY(permit(found.relative, Change::make_directory));
        TRY(permit_missing_parents(found));
        break;
      case Operation::remove:
        if (found.kind == FileKind::directory) TRY(permit_removing_below(found.relative));
        break;
    }
    return found;
  }

  const std::string root;
  const Fd root_fd;
  std::mutex mutex;
  ProtectedNames names;
};

std::string_view name_of(Operation operation) {
  static constexpr auto kNames = std::to_array<std::string_view>({"read", "write", "chdir", "mkdir", "remove"});
  return kNames.at(static_cast<std::size_t>(operation));
}

Result<WorkspaceSandbox> WorkspaceSandbox::make(Protection protection) {
  std::string root = protection.root;
  if (root != normalize(root)) return fail(Code::invalid_root, cat(root, ": the root must be a resolved path"));
  auto fd = open_at(AT_FDCWD, root, O_PATH | O_DIRECTORY | O_NOFOLLOW);
  if (!fd) return fail(Code::invalid_root, std::move(fd.error().message));
  ProtectedNames names = TRY(ProtectedNames::make(std::move(protection)));
  return WorkspaceSandbox(std::make_shared<State>(std::move(root), std::move(*fd), std::move(names)));
}

const std::string& WorkspaceSandbox::root() const { return state_->root; }

std::string WorkspaceSandbox::unescaped(std::string_view path) const { return state_->unescaped(path); }

Result<CheckedPath> WorkspaceSandbox::check(std::string_view path, Operation operation, Trace* trace) const {
  Resolution found = TRY(state_->about(path, name_of(operation), state_->judge(path, operation, trace)));
  return CheckedPath(std::move(found.relative), found.kind);
}

Result<CheckedMove> WorkspaceSandbox::check_move(std::string_view source, std::string_view destination) const {
  state_->refresh_names();
  Resolution from = TRY(state_->about(source, "move", state_->find_removable(source, nullptr)));
  Resolution to = TRY(state_->about(destination, "move", state_->find_entry(destination, nullptr)));
  TRY(state_->about(destination, "move", state_->permit_move(from, to)));
  return CheckedMove{{std::move(from.relative), from.kind}, {std::move(to.relative), to.kind}};
}

}  // namespace beneath
