#include "sandbox-helper/executor/scope.hpp"

#include "common/base/file.hpp"
#include "common/base/path.hpp"
#include "common/base/text.hpp"
#include "common/git/index.hpp"
#include "common/git/pointer.hpp"
#include "sandbox-helper/executor/content.hpp"
#include "sandbox-helper/executor/ignore_rules.hpp"
#include "sandbox-helper/executor/place.hpp"

namespace beneath::executor {
namespace {

Result<std::string> read_whole(int fd, std::size_t limit, const std::string& path) {
  struct stat status{};
  if (::fstat(fd, &status) != 0) return fail_errno(path);
  TRY(require_regular(status, path));
  if (static_cast<std::size_t>(status.st_size) > limit) return fail_errno(path, EFBIG);
  return read_start(fd, status.st_size, path);
}

Result<std::string> read_beneath(int root, const std::string& path, std::size_t limit) {
  return read_whole(TRY(open_regular(root, path)).fd.get(), limit, path);
}

Result<std::string> read_entry(int directory, const std::string& name, std::size_t limit) {
  return read_whole(TRY(open_at(directory, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY)).get(), limit, name);
}

// Where a pointer in the directory `prefix` leads, as a prefix, if that is within the root.
std::optional<std::string> follow(const FileCall& call, std::string_view prefix, std::string_view target) {
  const std::string& root = call.request.root;
  const std::string absolute = normalize(join_path(cat(root, '/', prefix), target));
  const auto relative = relative_to(root, absolute);
  if (!relative) return std::nullopt;
  return cat(*relative, '/');
}

}  // namespace

struct Scope::Layer {
  IgnoreRules rules;
  std::size_t prefix_size;
  std::shared_ptr<const Layer> outer;
};

class Scope::Repository {
 public:
  Repository(const FileCall& call, Findings& findings, std::string prefix, std::optional<std::string> git_dir)
      : call_(call), findings_(findings), prefix_(std::move(prefix)), git_dir_(std::move(git_dir)) {}

  bool tracks(std::string_view path) { return tracked().contains(path.substr(prefix_.size())); }
  bool tracks_below(std::string_view path) { return tracked().has_below(path.substr(prefix_.size())); }

 private:
  // Only an ignored path makes the index matter, and most searches meet none that they want.
  const git::TrackedPaths& tracked() {
    std::call_once(loaded_, [&] {
      auto paths = load();
      if (paths) {
        tracked_ = std::move(*paths);
      } else if (paths.error().code != Code::not_found) {
        findings_.remark(prefix_, Findings::Remark::unreadable);
      }
    });
    return tracked_;
  }

  Result<git::TrackedPaths> load() const {
    const auto read = [&](const std::string& name) -> Result<std::string> {
      if (!git_dir_) return fail_errno(name, ENOENT);
      return read_beneath(call_.root, *git_dir_ + name, git::TrackedPaths::kMaxBytes);
    };
    const bool sent = prefix_.empty() && call_.index >= 0;
    return git::TrackedPaths::parse(
        TRY(sent ? read_whole(call_.index, git::TrackedPaths::kMaxBytes, "index") : read("index")), read);
  }

  const FileCall& call_;
  Findings& findings_;
  std::string prefix_;
  std::optional<std::string> git_dir_;
  std::once_flag loaded_;
  git::TrackedPaths tracked_;
};

Scope::Scope(const FileCall& call, Findings& findings) : call_(&call), findings_(&findings) {}

void Scope::add_layer(std::string_view rules, std::size_t prefix_size) {
  if (rules.empty()) return;
  auto layer = std::make_shared<Layer>(IgnoreRules(rules), prefix_size, innermost_);
  if (!layer->rules.empty()) innermost_ = std::move(layer);
}

std::string Scope::read_rules(Result<std::string> text, std::string_view path) const {
  if (text) return std::move(*text);
  const Code code = text.error().code;
  if (code == Code::permission_denied || code == Code::too_large || code == Code::io_error) {
    findings_->remark(path, Findings::Remark::unreadable);
  }
  return "";
}

void Scope::start_repository(const std::string& prefix, const std::optional<std::string>& git_dir) {
  repository_ = std::make_shared<Repository>(*call_, *findings_, prefix, git_dir);
  shows_ = Shows::unignored;
  innermost_ = nullptr;
  add_layer(call_->request.global_excludes, prefix.size());
  if (prefix.empty()) add_layer(call_->request.info_excludes, 0);
  if (!git_dir) return;
  std::optional<std::string> common_dir = git_dir;
  if (*git_dir != prefix + ".git/") {
    const auto pointer = read_beneath(call_->root, *git_dir + "commondir", git::kMaxPointerBytes);
    if (pointer)
      common_dir = follow(*call_, *git_dir, git::parse_pointer(git::Pointer::common_dir, *pointer).value_or("."));
  }
  if (!common_dir) return;
  const std::string path = *common_dir + "info/exclude";
  add_layer(read_rules(read_beneath(call_->root, path, IgnoreRules::kMaxBytes), path), prefix.size());
}

void Scope::enter(int directory, const std::string& prefix, bool has_git, bool has_gitignore) {
  std::optional<std::string> git_dir;
  if (has_git) {
    const auto pointer = read_entry(directory, ".git", git::kMaxPointerBytes);
    if (const auto target = pointer ? git::parse_pointer(git::Pointer::git_dir, *pointer) : std::nullopt) {
      git_dir = follow(*call_, prefix, *target);
    } else if (!pointer && pointer.error().code == Code::is_a_directory) {
      git_dir = prefix + ".git/";
      has_git = open_beneath(call_->root, *git_dir + "HEAD", O_PATH).has_value();
    } else {
      has_git = false;
    }
  }
  // A directory whose files the outer repository tracks stays part of that one.
  if (prefix.empty() || (has_git && !repository_->tracks_below(prefix.substr(0, prefix.size() - 1)))) {
    start_repository(prefix, git_dir);
  }
  if (has_gitignore && shows_ == Shows::unignored) {
    add_layer(read_rules(read_entry(directory, ".gitignore", IgnoreRules::kMaxBytes), prefix), prefix.size());
  }
}

bool Scope::ignores(std::string_view path, bool is_directory) const {
  if (shows_ != Shows::unignored) return shows_ == Shows::tracked;
  for (const Layer* layer = innermost_.get(); layer != nullptr; layer = layer->outer.get()) {
    if (const auto ignored = layer->rules.ignores(path.substr(layer->prefix_size), is_directory)) return *ignored;
  }
  return false;
}

bool Scope::shows_file(std::string_view path) const { return !ignores(path, false) || repository_->tracks(path); }

std::optional<Scope> Scope::below(std::string_view path) const {
  if (!ignores(path, true)) return *this;
  // A submodule is tracked under its own name.
  if (!repository_->tracks_below(path) && !repository_->tracks(path)) return std::nullopt;
  Scope scope = *this;
  scope.shows_ = Shows::tracked;
  return scope;
}

Scope Scope::below_named(std::string_view path) const {
  Scope scope = *this;
  if (last_component(path) == ".git" || ignores(path, true)) scope.shows_ = Shows::everything;
  return scope;
}

}  // namespace beneath::executor
