#include <algorithm>

#include "common/base/path.hpp"
#include "common/base/text.hpp"
#include "launcher/history/history.hpp"
#include "launcher/history/replay.hpp"

namespace beneath::history {
namespace {

using Kind = FileChange::Kind;

void collect(const Node& node, const std::string& path, std::map<std::string, NetChange>& found) {
  if (node.origin.empty() ? node.touched : node.origin != path || node.before) found[path].after = &node;
  for (const auto& [name, child] : node.children) collect(*child, join_path(path, name), found);
}

bool is_as_before(Replay& replay, const NetChange& change) {
  const Node& was = *change.before;
  const Node& is = *change.after;
  if (!was.before || (&was != &is && !is.origin.empty() && !is.before)) return false;
  const auto status = replay.viewer().status(change.path);
  if (status && (!is.left || *is.left == journal::stamp_of(*status))) {
    const Likeness like = replay.compare(was, change.path, *status);
    // Attributes are not in the stamp, so after an undo only the record says that they were changed.
    return like.content && like.metadata &&
           (was.needs_content || &was != &is || !is.left || S_ISDIR(status->stx_mode) ||
            journal::nanoseconds_of(status->stx_ctime) <= is.left_by);
  }
  return is.left == was.before->stamp && was.needs_content;
}

bool is_directory(Replay& replay, const Node& node) {
  if (node.before || node.left) return S_ISDIR(node.before ? node.before->stamp.mode : node.left->mode);
  const auto status = node.parent != nullptr ? replay.viewer().status(node.path()) : std::nullopt;
  return status ? S_ISDIR(status->stx_mode) : !node.children.empty();
}

}  // namespace

std::vector<NetChange> net_changes(Replay& replay) {
  replay.expand_moves();
  std::map<std::string, NetChange> found;
  collect(replay.top(), "/", found);
  for (const auto& [origin, node] : replay.originals()) {
    if (node->before || (node->parent != nullptr && node->path() != origin)) found[origin].before = node.get();
  }
  std::vector<NetChange> changes;
  for (auto& [path, change] : found) {
    change.path = path;
    if (change.before != nullptr && change.after != nullptr && is_as_before(replay, change)) continue;
    const Node& either = change.after != nullptr ? *change.after : *change.before;
    const Kind kind = change.before == nullptr ? Kind::added : change.after == nullptr ? Kind::deleted : Kind::modified;
    change.file = {std::string(relative_to(replay.steps().root(), path).value_or(path)), kind,
                   is_directory(replay, either), either.ignored,
                   change.before == nullptr || replay.is_saved(*change.before)};
    changes.push_back(std::move(change));
  }
  return changes;
}

Result<std::vector<Step>> choose_steps(const Steps& steps, const StepChoice& choice) {
  std::vector<Step> chosen;
  if (choice.step) TRY(steps.load(*choice.step));
  const std::int64_t since = choice.since ? journal::wall_time() - std::chrono::nanoseconds(*choice.since).count() : 0;
  TRY(steps.each([&](const Step& step) {
    if (choice.step && step.info.id == *choice.step) chosen.push_back(step);
    if (choice.step) return step.info.id > *choice.step;
    // A step that began long ago may have gone on until lately.
    if (choice.since && step.last_written >= since) chosen.push_back(step);
    if (choice.since) return true;
    if (step.info.undone || !step.info.undoes.empty()) return true;
    // One that ended in good order was kept only because it changed something.
    Replay replay(steps);
    if ((step.info.running || step.info.cut_short) && replay.add(step) && net_changes(replay).empty()) return true;
    chosen.push_back(step);
    return false;
  }));
  std::ranges::reverse(chosen);
  return chosen;
}

Result<std::vector<StepInfo>> list_steps(const std::string& root, std::size_t most) {
  std::vector<StepInfo> list;
  const Steps steps = TRY(Steps::open(root));
  TRY(steps.each([&](const Step& step) {
    if (list.size() < most) list.push_back(step.info);
    return list.size() < most;
  }));
  return list;
}

Result<Changes> changes(const std::string& root, const StepChoice& choice) {
  const Steps steps = TRY(Steps::open(root));
  Replay replay(steps);
  Changes found;
  for (const Step& step : TRY(choose_steps(steps, choice))) {
    TRY(replay.add(step));
    found.steps.push_back(step.info);
  }
  for (NetChange& change : net_changes(replay)) found.files.push_back(std::move(change.file));
  return found;
}

}  // namespace beneath::history
