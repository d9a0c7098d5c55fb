#include "launcher/history/replay.hpp"

#include <dirent.h>

#include "common/base/file.hpp"
#include "common/base/path.hpp"
#include "common/base/text.hpp"

namespace beneath::history {
namespace {

using journal::Record;
using Kind = Record::Kind;

// The log is written a few times a second for as long as a file lacks its stamp.
constexpr std::int64_t kLongestSilence = 500'000'000;

// The first content that was saved of a file is what it held at the start.
void note_saved(Node& node, const Step& step, const Record& record) {
  if (node.needs_content) return;
  const journal::State& state = record.state;
  journal::State& before = *node.before;
  before.was_protected &= state.was_protected && record.path == node.origin;
  if (record.kind == Kind::adjusted || !S_ISREG(state.stamp.mode)) return;
  node.needs_content = true;
  node.saved_in = step.info.id;
  before.content = state.content;
  before.is_original = state.is_original && state.stamp == before.stamp && state.attributes == before.attributes &&
                       state.flags == before.flags;
}

void remove_all(Node& node) {
  while (!node.children.empty()) remove_all(*node.children.begin()->second);
  Replay::detach(node);
}

}  // namespace

bool Node::seems_written(const journal::Stamp& now) const {
  if (!left || *left == now) return false;
  return left->mode != now.mode || left->size != now.size || now.modified >= step_began;
}

std::string Node::path() const {
  std::string whole;
  for (const Node* at = this; at->parent != nullptr; at = at->parent) whole.insert(0, '/' + at->name);
  return whole.empty() ? "/" : whole;
}

std::shared_ptr<Node> Replay::detach(Node& node) {
  return std::move(std::exchange(node.parent, nullptr)->children.extract(node.name).mapped());
}

void Replay::attach(const std::shared_ptr<Node>& node, Node& parent, std::string_view name) {
  if (const auto old = parent.children.find(name); old != parent.children.end()) remove_all(*old->second);
  node->parent = &parent;
  node->name = name;
  parent.children.emplace(node->name, node);
}

Node& Replay::add_new(Node& parent, std::string_view name) {
  const auto node = std::make_shared<Node>();
  attach(node, parent, name);
  return *node;
}

Node& Replay::at(std::string_view path) {
  Node* node = &top_;
  for (const std::string_view name : split(path, '/')) {
    if (const auto child = node->children.find(name); child != node->children.end()) {
      node = child->second.get();
      continue;
    }
    std::string origin = join_path(node->origin.empty() ? node->path() : node->origin, name);
    node = &add_new(*node, name);
    // If that place has been vacated before, someone else has filled it since.
    node->disturbed = !originals_.emplace(origin, node->parent->children.find(name)->second).second;
    if (!node->disturbed) node->origin = std::move(origin);
  }
  return *node;
}

void Replay::apply(const Step& step, Record record) {
  if (!record.path.starts_with('/') || record.path == "/") return;
  if (record.kind == Kind::left) {
    at(record.path).left = record.state.stamp;
    return;
  }
  Node& node =
      record.kind == Kind::made ? add_new(at(parent_of(record.path)), last_component(record.path)) : at(record.path);
  const auto touch = [&](Node& each) {
    each.touched = true;
    each.left.reset();
    each.step_began = step.header.started;
    each.left_by = step.last_written + kLongestSilence;
    each.ignored = record.ignored;
  };
  node.disturbed |= record.state.stamp.mode != 0 && node.seems_written(record.state.stamp);
  touch(node);
  if (record.kind == Kind::made) return;
  if (record.kind == Kind::moved || record.kind == Kind::exchanged) {
    if (is_within(record.path, record.other) || is_within(record.other, record.path)) return;
    Node& old_parent = *node.parent;
    const auto moving = detach(node);
    if (record.kind == Kind::exchanged) {
      Node& other = at(record.other);
      touch(other);
      attach(detach(other), old_parent, last_component(record.path));
    }
    return attach(moving, at(parent_of(record.other)), last_component(record.other));
  }
  if (!node.origin.empty() && record.state.inode != 0 && !node.before) {
    node.before = record.state;
    if (record.kind == Kind::adjusted) adjusted_.emplace(record.state.inode, &node);
  }
  if (node.before && record.state.inode != 0) note_saved(node, step, record);
  for (auto [at, end] = adjusted_.equal_range(record.state.inode); at != end && record.kind == Kind::rewritten; ++at) {
    note_saved(*at->second, step, record);
    touch(*at->second);
  }
  if (record.kind == Kind::removed) remove_all(node);
}

Result<> Replay::add(const Step& step) {
  return steps_.read(step, [&](Record record) { apply(step, std::move(record)); });
}

void Replay::expand(Node& node, const std::string& path) {
  if (!node.origin.empty() && node.origin != path) {
    const Fd directory = viewer_.open(path, O_RDONLY | O_DIRECTORY);
    for (const DirEntry& entry : list_directory(directory.get()).value_or(std::vector<DirEntry>{})) {
      if (!node.children.contains(entry.name)) at(join_path(path, entry.name)).ignored = node.ignored;
    }
  }
  for (const auto& [name, child] : node.children) expand(*child, join_path(path, name));
}

void Replay::expand_moves() { expand(top_, "/"); }

std::string Replay::content_of(const Node& node) const {
  return node.before ? steps_.find_content(node.saved_in, *node.before) : "";
}

bool Replay::is_saved(const Node& node) const {
  if (!node.needs_content || !content_of(node).empty()) return true;
  const auto status = journal::Viewer().status(node.origin);
  return status && journal::inode_of(*status) == node.before->inode && journal::stamp_of(*status) == node.before->stamp;
}

Likeness Replay::compare(const Node& node, const std::string& path, const struct statx& status) {
  const journal::State& before = *node.before;
  if (((before.stamp.mode ^ status.stx_mode) & S_IFMT) != 0) return {};
  const Fd file = viewer_.open_to_describe(path, status.stx_mode);
  const journal::State now = journal::describe(file.get(), status);
  // Attributes that cannot be read are not known to be the same.
  const bool is_closed = (S_ISREG(status.stx_mode) || S_ISDIR(status.stx_mode)) && (status.stx_mode & S_IRUSR) == 0;
  Likeness like{now.target == before.target, now.stamp.mode == before.stamp.mode && now.group == before.group &&
                                                 now.flags == before.flags && now.attributes == before.attributes &&
                                                 !is_closed};
  if (!node.needs_content) return like;
  if (now.stamp.size != before.stamp.size) return {false, like.metadata};
  const std::string source = content_of(node);
  like.content = source.empty() ? now.inode == before.inode && now.stamp.modified == before.stamp.modified
                                : journal::have_same_bytes(file.get(), steps_.open_content(source).get());
  return like;
}

}  // namespace beneath::history
