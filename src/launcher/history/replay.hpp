#pragma once

#include <memory>

#include "common/journal/state.hpp"
#include "launcher/history/steps.hpp"

namespace beneath::history {

// One name, from the start of the steps to their end.
struct Node {
  Node* parent = nullptr;  // Null once it has been removed.
  std::string name;
  std::map<std::string, std::shared_ptr<Node>, std::less<>> children;
  std::string origin;                    // Where it was at the start. Empty if a step made it.
  std::optional<journal::State> before;  // Nothing unless it was changed or removed.
  journal::StepId saved_in = 0;
  bool needs_content = false;
  bool touched = false;
  bool ignored = false;
  bool disturbed = false;  // Someone else changed it between two of the steps' changes.
  std::optional<journal::Stamp> left;
  // Between these times, the last step that touched it went on.
  std::int64_t step_began = 0;
  std::int64_t left_by = 0;

  std::string path() const;
  // Whether it may have been written to since it was left. Setting its time alone is not always seen by the broker.
  bool seems_written(const journal::Stamp& now) const;
};

struct Likeness {
  bool content = false;   // With the type, and a link's target.
  bool metadata = false;  // But for the time.
};

// The net effect of some steps, as a tree of the names that they touched.
class Replay {
 public:
  explicit Replay(const Steps& steps) : steps_(steps) { top_.origin = "/"; }
  Replay(Replay&&) = delete;
  Result<> add(const Step& step);

  const Steps& steps() const { return steps_; }
  Node& top() { return top_; }
  // All that was there at the start and is known to us, by its origin.
  const std::map<std::string, std::shared_ptr<Node>>& originals() const { return originals_; }
  // Adds the node if need be, as something that was there all along.
  Node& at(std::string_view path);
  Node& add_new(Node& parent, std::string_view name);
  static std::shared_ptr<Node> detach(Node& node);
  static void attach(const std::shared_ptr<Node>& node, Node& parent, std::string_view name);
  // Adds what moved with each directory that has moved, as far as the disk still shows it.
  void expand_moves();

  std::string content_of(const Node& node) const;
  bool is_saved(const Node& node) const;
  // Of what the node was before, and what is at `path` now.
  Likeness compare(const Node& node, const std::string& path, const struct statx& status);
  journal::Viewer& viewer() { return viewer_; }

 private:
  void apply(const Step& step, journal::Record record);
  void expand(Node& node, const std::string& path);

  const Steps& steps_;
  Node top_;
  std::map<std::string, std::shared_ptr<Node>> originals_;
  std::multimap<std::uint64_t, Node*> adjusted_;  // By inode, since a write by another name reaches them too.
  journal::Viewer viewer_;
};

// One path's net change. Either node may be null.
struct NetChange {
  FileChange file;
  std::string path;
  const Node* before;
  const Node* after;
};
std::vector<NetChange> net_changes(Replay& replay);
// Oldest first.
Result<std::vector<Step>> choose_steps(const Steps& steps, const StepChoice& choice);

}  // namespace beneath::history
