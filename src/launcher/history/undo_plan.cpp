#include "launcher/history/undo_plan.hpp"

#include <dirent.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "common/base/file.hpp"
#include "common/base/path.hpp"
#include "common/base/text.hpp"

namespace beneath::history {
namespace {

using journal::Order;
using Kind = Order::Kind;

// The tree of the replay follows the orders as they are given, while the disk stays as it is.
class Planner {
 public:
  Planner(Replay& replay, const std::vector<std::string>& paths) : replay_(replay), paths_(paths) {}

  UndoPlan run() {
    if (!paths_.empty()) replay_.expand_moves();
    survey(replay_.top(), "/");
    for (const auto& [origin, node] : replay_.originals()) {
      if (is_chosen(origin) || disk_[node.get()].chosen) restore(*node);
    }
    for (Node* node : with_other_names_) put(*node, true);
    remove_made(replay_.top(), "/");
    std::ranges::sort(last_, std::greater(), &Order::path);
    plan_.orders.insert(plan_.orders.end(), last_.begin(), last_.end());
    plan_.changed_since.assign(changed_since_.begin(), changed_since_.end());
    return std::move(plan_);
  }

 private:
  struct OnDisk {
    std::string path;  // Empty for what an order is to make.
    std::optional<struct statx> status;
    bool unseen = false;  // A directory above it is closed to us, so we go by the log.
    bool chosen = false;
    bool settled = false;  // It is to stay where it is.
    bool foreign = false;  // No step knows of it.
    bool exists() const { return status || unseen; }
  };
  using Identity = std::pair<std::uint64_t, std::uint64_t>;
  static Identity identity_of(const journal::State& state) { return {state.inode, state.stamp.size}; }

  bool is_chosen(std::string_view path) const {
    return paths_.empty() || std::ranges::any_of(paths_, [&](const std::string& top) { return is_within(top, path); });
  }

  void survey(Node& node, const std::string& path) {
    OnDisk& disk = disk_[&node] = {path, replay_.viewer().status(path)};
    disk.unseen = !disk.status && errno == EACCES;
    disk.chosen = is_chosen(path);
    for (const auto& [name, child] : node.children) survey(*child, join_path(path, name));
  }

  bool is_directory(Node& node) {
    const OnDisk& disk = disk_[&node];
    if (disk.status) return S_ISDIR(disk.status->stx_mode);
    if (node.left || node.before) return S_ISDIR(node.left ? node.left->mode : node.before->stamp.mode);
    return !node.children.empty();
  }

  // Notes it if the node is not as the steps left it.
  void check(Node& node) {
    const OnDisk& disk = disk_[&node];
    bool changed = node.disturbed || disk.foreign;
    if (disk.status && node.left != journal::stamp_of(*disk.status)) {
      const bool is_late = journal::nanoseconds_of(disk.status->stx_ctime) > node.left_by;
      changed |= node.seems_written(journal::stamp_of(*disk.status)) ||
                 (is_late && node.touched && (node.left || !is_directory(node)));
    }
    if (changed) changed_since_.insert(disk.path.empty() ? node.origin : disk.path);
  }

  // What is under that name when the orders so far have been carried out, or null.
  Node* occupant(Node& parent, std::string_view name) {
    if (const auto child = parent.children.find(name); child != parent.children.end()) {
      const OnDisk& disk = disk_[child->second.get()];
      return disk.exists() || disk.path.empty() ? child->second.get() : nullptr;
    }
    const std::string& directory = disk_[&parent].path;
    const std::string path = join_path(directory, name);
    // What an order has moved or removed is still on the disk.
    const auto status = directory.empty() || vacated_.contains(path) ? std::nullopt : replay_.viewer().status(path);
    if (!status) return nullptr;
    Node& found = adopt(parent, name);
    disk_[&found] = {.path = path, .status = status, .foreign = true};
    return &found;
  }

  Node& adopt(Node& parent, std::string_view name) {
    if (const auto old = parent.children.find(name); old != parent.children.end()) kept_.push_back(old->second);
    return replay_.add_new(parent, name);
  }

  void vacate(Node& node) {
    vacated_.insert(disk_[&node].path);
    kept_.push_back(Replay::detach(node));
  }

  void move(Node& node, Node& parent, std::string_view name) {
    const std::string from = node.path();
    if (const auto old = parent.children.find(name); old != parent.children.end()) vacate(*old->second);
    vacate(node);
    Replay::attach(kept_.back(), parent, name);
    plan_.orders.push_back({Kind::move, node.path(), from});
  }

  void choose_all(Node& node) {
    disk_[&node].chosen = true;
    if (!node.origin.empty() && !disk_[&node].settled) displaced_.push_back(&node);
    if (paths_.empty()) return;
    for (const auto& [name, child] : node.children) choose_all(*child);
  }

  void clear(Node& node) {
    check(node);
    if (node.origin.empty() && !is_directory(node)) {
      plan_.orders.push_back({Kind::remove, node.path()});
      return vacate(node);
    }
    if (!paths_.empty()) choose_all(node);
    disk_[&node].settled &= !node.origin.empty();
    move(node, *node.parent, ".beneath-" + random_name(8));
  }

  Node& place_new(Node& parent, std::string_view name) {
    Node& node = adopt(parent, name);
    disk_[&node] = {.settled = true};
    node.left = journal::Stamp{S_IFDIR};
    return node;
  }

  // Makes it if it is missing.
  Node& directory_at(std::string_view path) {
    if (path == "/") return replay_.top();
    const auto original = replay_.originals().find(std::string(path));
    if (original != replay_.originals().end()) restore(*original->second);
    Node& parent = directory_at(parent_of(path));
    Node* there = occupant(parent, last_component(path));
    if (there != nullptr && (is_directory(*there) || disk_[there].unseen)) {
      disk_[there].settled = true;
      return *there;
    }
    if (there != nullptr && there->origin == path) {
      // It was a directory when the steps came by.
      there->origin.clear();
      disk_[there].foreign = true;
    }
    if (there != nullptr) clear(*there);
    const Order make{Kind::make, std::string(path), "", {{S_IFDIR | 0755}}};
    plan_.orders.push_back(make);
    last_.push_back({Kind::adjust, make.path, "", make.state});
    return place_new(parent, last_component(path));
  }

  Node& parent_for(const Node& node) {
    const std::string_view path = parent_of(node.origin);
    if (const auto known = parents_.find(path); known != parents_.end()) return *known->second;
    Node& parent = directory_at(path);
    return *parents_.emplace(path, &parent).first->second;
  }

  void order(Kind kind, const Node& node) {
    Order made{kind, node.origin, kind == Kind::adjust ? "" : replay_.content_of(node), *node.before};
    // Only the step's own can be moved out of the store.
    made.state.is_original &= made.source == cat(node.saved_in, '/', made.state.content);
    if (S_ISDIR(made.state.stamp.mode)) last_.push_back({Kind::adjust, made.path, "", made.state});
    if (kind != Kind::adjust || !S_ISDIR(made.state.stamp.mode)) plan_.orders.push_back(std::move(made));
  }

  // If `there` holds what the node held, mends the rest.
  bool will_do(const Node& node, Node& there) {
    const OnDisk& disk = disk_[&there];
    const bool is_same_file = &node == &there;
    Likeness like{!node.needs_content && (is_same_file || (S_ISDIR(node.before->stamp.mode) && is_directory(there)))};
    if (disk.status) like = replay_.compare(node, disk.path, *disk.status);
    if (!like.content) return false;
    // Another file does only as it stands, and only if neither has other names.
    if (disk.status && !is_same_file && !is_directory(there) && journal::inode_of(*disk.status) != node.before->inode &&
        (disk.status->stx_nlink > 1 || node.before->links > 1 || !like.metadata ||
         journal::stamp_of(*disk.status) != node.before->stamp)) {
      return false;
    }
    if (!like.metadata) check(there);
    // The time of what someone else has written is theirs.
    const bool retimes =
        disk.status && there.left == journal::stamp_of(*disk.status) && there.left != node.before->stamp;
    if (!like.metadata || retimes || (is_directory(there) && !is_same_file)) order(Kind::adjust, node);
    disk_[&there].settled = true;
    names_.emplace(identity_of(*node.before), node.origin);
    return true;
  }

  void search(const std::string& directory) {
    const Fd opened = replay_.viewer().open(directory, O_RDONLY | O_DIRECTORY);
    for (const DirEntry& entry : list_directory(opened.get()).value_or(std::vector<DirEntry>{})) {
      const std::string path = join_path(directory, entry.name);
      const auto status = entry.type == DT_DIR ? std::nullopt : replay_.viewer().status(path);
      if (status) by_inode_->emplace(journal::inode_of(*status), path);
      if (entry.type == DT_DIR) search(path);
    }
  }

  // Where a file that is on the disk now is when the orders so far have been carried out. Empty if it is gone by then.
  std::string path_by_then(const std::string& path) {
    if (by_disk_path_.empty()) {
      for (auto& [node, disk] : disk_) by_disk_path_[disk.path] = node;
    }
    for (std::string_view top = path;; top = parent_of(top)) {
      const auto known = by_disk_path_.find(std::string(top));
      if (known == by_disk_path_.end()) continue;
      const Node& node = *known->second;
      if (node.parent == nullptr || replaced_.contains(&node)) return "";
      return node.path() + path.substr(top.size());
    }
  }

  // Another name of the file that the node was, or nothing. The log knows only of those that were touched.
  std::string other_name(const Node& node) {
    if (const auto named = names_.find(identity_of(*node.before)); named != names_.end()) return named->second;
    if (!by_inode_) {
      by_inode_.emplace();
      search(replay_.steps().root());
    }
    for (auto [at, end] = by_inode_->equal_range(node.before->inode); at != end; ++at) {
      const auto status = replay_.viewer().status(at->second);
      const Likeness like = status ? replay_.compare(node, at->second, *status) : Likeness{};
      if (std::string path = like.content && like.metadata ? path_by_then(at->second) : ""; !path.empty()) return path;
    }
    return "";
  }

  // For a node that is gone from its place, or is another file now.
  void put(Node& node, bool may_link) {
    Node& parent = parent_for(node);
    const std::string_view name = last_component(node.origin);
    Node* there = occupant(parent, name);
    const std::string twin = may_link && !node.before->was_protected ? other_name(node) : "";
    const bool is_free = there != nullptr && (there->origin.empty() || there == &node);
    const bool needs_link = !twin.empty() && twin != node.origin && is_free && !disk_[there].foreign;
    if (is_free && !needs_link && will_do(node, *there)) return;
    if (twin.empty() && node.needs_content && replay_.content_of(node).empty()) {
      if (is_free) disk_[there].settled = true;
      return plan_.not_restored.push_back({node.origin, "it was not saved"});
    }
    if (node.disturbed) changed_since_.insert(node.origin);
    const bool replaces = is_free && twin.empty() && !is_directory(*there) && (there == &node || !disk_[there].unseen);
    if (there == &node && !replaces) plan_.orders.push_back({Kind::remove, node.origin});
    if (there == &node || replaces) {
      check(*there);
      vacate(*there);
    } else if (there != nullptr) {
      clear(*there);
    }
    twin.empty() ? order(replaces ? Kind::replace : Kind::make, node)
                 : plan_.orders.push_back({Kind::link, node.origin, twin});
    place_new(parent, name).left = node.before->stamp;
    names_.emplace(identity_of(*node.before), node.origin);
  }

  // A new file in its place would be parted from its other names, its owner or its mount.
  bool must_stay_the_same_file(const Node& node, const struct statx& status) const {
    const bool is_shared = status.stx_nlink > 1 && node.before->links > 1;
    return S_ISREG(status.stx_mode) && journal::inode_of(status) == node.before->inode &&
           (is_shared || (status.stx_uid != ::geteuid() && ::geteuid() != 0) ||
            !is_within(replay_.steps().root(), node.origin) || (status.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0);
  }

  void restore_one(Node& node) {
    const OnDisk disk = disk_[&node];
    const bool survives = node.parent != nullptr && disk.exists();
    const bool has_moved = node.parent != nullptr && node.path() != node.origin;
    plan_.found_any |= node.before || has_moved;
    if (!survives && node.parent != nullptr && node.left && (node.before || has_moved))
      changed_since_.insert(disk.path);
    if (!survives && !node.before) {
      if (has_moved && node.touched)
        plan_.not_restored.push_back({node.origin, "it was moved, and is gone from there"});
      return;
    }
    if (survives && has_moved) {
      Node& parent = parent_for(node);
      if (node.path() != node.origin) {
        if (Node* there = occupant(parent, last_component(node.origin))) clear(*there);
        check(node);
        move(node, parent, last_component(node.origin));
      }
    }
    if (!node.before) return;
    const bool in_place = survives && node.needs_content && disk.status && must_stay_the_same_file(node, *disk.status);
    const bool is_same_file = survives && (!disk.status || journal::inode_of(*disk.status) == node.before->inode);
    const bool had_other_names = node.before->links > 1 && !S_ISDIR(node.before->stamp.mode);
    if (survives && (is_same_file || !had_other_names) && will_do(node, node)) return;
    if (in_place && !replay_.content_of(node).empty()) {
      check(node);
      if (names_.emplace(identity_of(*node.before), node.origin).second) order(Kind::rewrite, node);
      return;
    }
    if (survives) replaced_.insert(&node);
    if (!node.needs_content && S_ISREG(node.before->stamp.mode) && (!survives || is_directory(node))) {
      return plan_.not_restored.push_back({node.origin, "someone else has removed it"});
    }
    had_other_names ? with_other_names_.push_back(&node) : put(node, false);
  }

  void restore(Node& node) {
    if (!done_.insert(&node).second) return;
    restore_one(node);
    while (!displaced_.empty()) {
      Node* next = displaced_.back();
      displaced_.pop_back();
      restore(*next);
    }
  }

  // Returns whether the node is gone then.
  bool remove_made(Node& node, const std::string& path) {
    bool is_empty = true;
    for (const auto& [name, child] : node.children) is_empty &= remove_made(*child, join_path(path, name));
    const OnDisk& disk = disk_[&node];
    if (!disk.exists() && !disk.path.empty()) return true;
    if (!node.origin.empty() || !disk.chosen || disk.settled || !node.touched) return false;
    plan_.found_any = true;
    check(node);
    const Fd directory = is_directory(node) ? replay_.viewer().open(disk.path, O_RDONLY | O_DIRECTORY) : Fd();
    for (const DirEntry& entry :
         directory ? list_directory(directory.get()).value_or(std::vector<DirEntry>{}) : std::vector<DirEntry>{}) {
      const std::string inner = join_path(disk.path, entry.name);
      if (node.children.contains(entry.name) || vacated_.contains(inner)) continue;
      changed_since_.insert(inner);
      is_empty = false;
    }
    if (is_empty) plan_.orders.push_back({Kind::remove, path});
    return is_empty;
  }

  Replay& replay_;
  const std::vector<std::string>& paths_;
  UndoPlan plan_;
  std::vector<Order> last_;  // The modes of directories, which could stand in the way of the rest.
  std::map<Node*, OnDisk> disk_;
  std::set<const Node*> done_;
  std::set<const Node*> replaced_;
  std::vector<Node*> displaced_;  // Moved out of the way, though not chosen.
  std::vector<Node*> with_other_names_;
  std::vector<std::shared_ptr<Node>> kept_;
  std::map<std::string, Node*, std::less<>> parents_;
  std::set<std::string> vacated_;
  std::set<std::string> changed_since_;
  std::map<Identity, std::string> names_;  // Of the files that are as they were.
  std::optional<std::multimap<std::uint64_t, std::string>> by_inode_;
  std::map<std::string, Node*> by_disk_path_;
};

}  // namespace

UndoPlan plan_undo(Replay& replay, const std::vector<std::string>& paths) { return Planner(replay, paths).run(); }

}  // namespace beneath::history
