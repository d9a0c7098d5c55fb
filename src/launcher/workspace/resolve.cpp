#include "launcher/workspace/resolve.hpp"

#include <sys/stat.h>

#include <climits>
#include <cstring>
#include <vector>

#include "common/base/file.hpp"
#include "common/base/path.hpp"
#include "common/base/pending_path.hpp"
#include "common/base/text.hpp"

namespace beneath {
namespace {

FileKind kind_of(mode_t mode) {
  if (S_ISREG(mode)) return FileKind::file;
  if (S_ISDIR(mode)) return FileKind::directory;
  return S_ISLNK(mode) ? FileKind::link : FileKind::other;
}

struct FollowedLink {
  std::string place;
  std::string target;
  bool inside;
  int depth;
};

using Component = PendingPath::Component;

// Inside the root it goes from descriptor to descriptor, so that nothing swapped meanwhile can lead it out. Outside
// it goes by name, and every failure there gives the same error.
class RootResolver {
 public:
  RootResolver(const std::string& root, int root_fd, std::string_view path, FinalLink final_link, Trace* trace)
      : root_(root),
        root_fd_(root_fd),
        path_(path),
        final_link_(final_link),
        trace_(trace),
        place_(root),
        pending_(path) {}

  Result<Resolution> run() {
    result_.wants_directory = final_link_ == FinalLink::keep && pending_.drop_trailing_slash();
    while (!pending_.empty()) {
      const Component next = pending_.take();
      const bool was_inside = inside();
      TRY(step(next));
      if (was_inside && !inside()) {
        left_by_ = source_of(next);
        steps_until_leaving_ = trace_ != nullptr ? trace_->steps.size() : 0;
      }
    }
    if (!inside()) return escape();
    result_.relative = shown(place_);
    return std::move(result_);
  }

 private:
  bool inside() const { return is_within(root_, place_); }
  std::string shown(std::string_view place) const { return std::string(relative_to(root_, place).value_or(place)); }
  int directory() const { return below_root_.empty() ? root_fd_ : current_.get(); }

  // Null if the caller wrote it.
  const FollowedLink* source_of(const Component& component) const {
    return component.link == 0 ? nullptr : &links_[component.link - 1];
  }

  int depth_of(const Component& component) const { return component.link == 0 ? 0 : source_of(component)->depth; }

  void record(const Component& component, std::string_view place, FileKind kind, std::string_view target = {}) {
    if (trace_ == nullptr) return;
    const bool told = kind == FileKind::link || is_within(root_, place);
    trace_->steps.push_back({std::string(component.name), shown(place), told ? std::optional(kind) : std::nullopt,
                             std::string(target), depth_of(component)});
  }

  Result<> step(const Component& next) {
    if (result_.kind == FileKind::missing) return extend_missing(next);
    if (result_.kind != FileKind::directory) {
      return fail(Code::not_a_directory, cat(shown(place_), " is not a directory"));
    }
    if (next.stays()) return {};
    if (next.is_top()) {
      place_.resize(1);
      below_root_.clear();
    } else if (next.name == "..") {
      TRY(climb(next));
    } else {
      return inside() ? descend_inside(next) : descend_outside(next);
    }
    record(next, place_, FileKind::directory);
    return {};
  }

  Result<> climb(const Component& next) {
    const bool chosen_outside = next.link != 0 && !source_of(next)->inside;
    if (!inside() && !is_within(place_, root_) && !chosen_outside) return escape();
    if (!below_root_.empty()) {
      struct stat status{};
      Fd parent = TRY(open_entry("..", status));
      below_root_.pop_back();
      if (!below_root_.empty() && below_root_.back() != std::pair(status.st_dev, status.st_ino)) {
        return fail(Code::busy, cat(shown(place_), " was moved while the path was being resolved; try again"));
      }
      current_ = std::move(parent);
    }
    place_.resize(parent_of(place_).size());
    return {};
  }

  Result<Fd> open_entry(std::string_view name, struct stat& status) const {
    Fd entry = open_resolved(directory(), std::string(name).c_str(), O_PATH | O_NOFOLLOW, 0, 0);
    if (!entry || ::fstat(entry.get(), &status) != 0) {
      const int cause = errno;
      return fail_errno(cat("cannot search ", shown(place_)), cause);
    }
    return entry;
  }

  Result<> descend_inside(const Component& next) {
    std::string place = TRY(child(next.name));
    struct stat status{};
    auto entry = open_entry(next.name, status);
    if (!entry && entry.error().error_number != ENOENT) return Failure(std::move(entry.error()));
    const FileKind kind = entry ? kind_of(status.st_mode) : FileKind::missing;
    const std::string target = kind == FileKind::link ? TRY(read_link(entry->get(), "")) : std::string();
    record(next, place, kind, target);
    if (kind == FileKind::link && follows()) return follow(next, place, entry->get());

    if (kind == FileKind::missing) result_.first_missing = shown(place);
    if (kind == FileKind::directory) {
      below_root_.emplace_back(status.st_dev, status.st_ino);
      current_ = std::move(*entry);
    }
    result_.kind = kind;
    place_ = std::move(place);
    return {};
  }

  Result<> descend_outside(const Component& next) {
    std::string place = join_path(place_, next.name);
    // The root and the directories above it are known to be no links.
    if (!is_within(place, root_)) {
      struct stat status{};
      if (::lstat(place.c_str(), &status) != 0) return escape();
      if (S_ISLNK(status.st_mode) && follows()) {
        const auto link = open_at(AT_FDCWD, place, O_PATH | O_NOFOLLOW);
        if (!link || !follow(next, place, link->get())) return escape();
        record(next, place, FileKind::link, links_.back().target);
        return {};
      }
      if (!S_ISDIR(status.st_mode)) return escape();
    }
    place_ = std::move(place);
    record(next, place_, FileKind::directory);
    return {};
  }

  Result<> extend_missing(const Component& next) {
    if (next.name == "..") return fail(Code::not_found, cat(result_.first_missing, " does not exist"));
    if (pending_.empty() && next.stays()) result_.wants_directory = true;
    if (next.stays()) return {};
    place_ = TRY(child(next.name));
    record(next, place_, FileKind::missing);
    return {};
  }

  Result<std::string> child(std::string_view name) const {
    if (name.size() > NAME_MAX) return fail(Code::invalid_path, cat("a name is longer than ", NAME_MAX, " bytes"));
    std::string place = join_path(place_, name);
    if (place.size() - root_.size() > PATH_MAX) {
      return fail(Code::invalid_path, cat("with its links resolved, it is longer than ", PATH_MAX - 1, " bytes"));
    }
    return place;
  }

  bool follows() const { return final_link_ == FinalLink::follow || !pending_.empty(); }

  Result<> follow(const Component& next, std::string_view place, int link) {
    std::string target(TRY(pending_.follow(link)));
    links_.reserve(PendingPath::kMaxLinks);  // Members point into it.
    links_.push_back({shown(place), std::move(target), inside(), depth_of(next) + 1});
    if (inside()) last_link_inside_ = &links_.back();
    return {};
  }

  Failure escape() {
    if (trace_ != nullptr) {
      trace_->steps.resize(steps_until_leaving_);
      std::string& last = trace_->steps.back().component;
      if (last == "/") last = left_by_ != nullptr ? left_by_->target : path_;
    }
    const FollowedLink* link = left_by_ != nullptr && left_by_->inside ? left_by_ : nullptr;
    // In "link/..", it is the link that makes a harmless-looking path leave.
    if (link == nullptr && is_within(root_, normalize(join_path(root_, path_)))) link = last_link_inside_;
    if (link == nullptr) return fail(Code::outside_workspace, cat("it leads outside the workspace ", root_));
    return Failure(Error{Code::symlink_escape,
                         cat("the link ", link->place, " -> ", link->target, " leads outside the workspace ", root_),
                         {{"link", link->place}, {"target", link->target}}});
  }

  const std::string& root_;
  const int root_fd_;
  const std::string_view path_;
  const FinalLink final_link_;
  Trace* const trace_;

  std::string place_;  // Absolute, with no links in it.
  Fd current_;
  std::vector<std::pair<dev_t, ino_t>> below_root_;  // The directories from the root's child down to `current_`.
  PendingPath pending_;
  std::vector<FollowedLink> links_;
  const FollowedLink* last_link_inside_ = nullptr;
  const FollowedLink* left_by_ = nullptr;
  std::size_t steps_until_leaving_ = 0;
  Resolution result_;
};

}  // namespace

Result<Resolution> resolve_path(const std::string& root, int root_fd, std::string_view path, FinalLink final_link,
                                Trace* trace) {
  if (path.empty()) return fail(Code::not_found, "an empty path names nothing; the root is \".\"");
  if (path.size() >= PATH_MAX) return fail(Code::invalid_path, cat("it is longer than ", PATH_MAX - 1, " bytes"));
  if (path.find('\0') != std::string_view::npos) return fail(Code::invalid_path, "it holds a NUL byte");
  return RootResolver(root, root_fd, path, final_link, trace).run();
}

}  // namespace beneath
