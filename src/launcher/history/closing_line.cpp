#include <algorithm>
#include <ranges>

#include "common/base/file.hpp"
#include "common/base/path.hpp"
#include "common/base/text.hpp"
#include "common/git/index.hpp"
#include "common/git/objects.hpp"
#include "launcher/history/history.hpp"
#include "launcher/history/replay.hpp"

namespace beneath::history {
namespace {

// Every tracked file is not worth hashing at each run's end. One that has been edited is among the newest.
constexpr std::size_t kMostHashed = 64;

bool is_in_git_directory(const Spec& spec, const std::string& path) {
  return (path + '/').find("/.git/") != std::string::npos || is_within(spec.names.common_dir, path);
}

// Nothing is lost of a file that has only grown.
bool is_still_there(Replay& replay, const Node& node, int saved) {
  const std::string path = node.parent != nullptr ? node.path() : node.origin;
  const auto status = replay.viewer().status(path);
  return status && S_ISREG(status->stx_mode) && journal::begins_with(replay.viewer().open(path, O_RDONLY).get(), saved);
}

const Node* first_loss(const Spec& spec, Replay& replay) {
  const std::string& git_dir = spec.names.git_dir;
  const auto read_beside = [&](const std::string& name) {
    return read_file(AT_FDCWD, join_path(git_dir, name), git::TrackedPaths::kMaxBytes);
  };
  std::vector<const Node*> destroyed;
  for (const auto& [origin, node] : replay.originals()) {
    if (!node->needs_content || node->before->stamp.size == 0 || node->before->content.empty()) continue;
    if (!is_in_git_directory(spec, origin)) {
      destroyed.push_back(node.get());
    } else if (origin.ends_with(".git/HEAD") && !replay.viewer().status(origin)) {
      return node.get();
    }
  }
  if (destroyed.empty()) return nullptr;
  const auto tracked = git::TrackedPaths::parse(git_dir.empty() ? "" : read_beside("index").value_or(""), read_beside);
  const auto others = std::ranges::partition(destroyed, [&](const Node* node) {
    return !tracked || !tracked->contains(relative_to(spec.root(), node->origin).value_or(""));
  });
  std::ranges::sort(others, std::greater(), [](const Node* node) { return node->before->stamp.modified; });
  if (others.size() > kMostHashed) destroyed.erase(others.begin() + kMostHashed, destroyed.end());
  git::ObjectStore objects(spec.names.common_dir);
  for (const Node* node : destroyed) {
    const Fd saved = replay.steps().open_content(replay.content_of(*node));
    if (!saved || is_still_there(replay, *node, saved.get())) continue;
    const auto bytes = git_dir.empty() ? fail(Code::not_found, "") : read_all(saved.get(), git::kMaxObjectBytes);
    const auto has = [&](std::size_t id_length) { return objects.has(git::object_id("blob", *bytes, id_length)); };
    if (!bytes || (!has(40) && !has(64))) return node;
  }
  return nullptr;
}

}  // namespace

std::string closing_line(const Spec& spec, const Outcome& outcome) {
  if (outcome.journal.steps.empty()) return "";
  const auto steps = Steps::open(spec.root());
  if (!steps) return "";
  for (const journal::StepId id : std::views::reverse(outcome.journal.steps)) {
    Replay replay(*steps);
    const auto step = steps->load(id);
    const Node* lost = step && replay.add(*step) ? first_loss(spec, replay) : nullptr;
    if (lost == nullptr) continue;
    const std::string_view path = relative_to(spec.root(), lost->origin).value_or(lost->origin);
    return cat("beneath: this run ", replay.viewer().status(lost->origin) ? "overwrote " : "deleted ",
               printable(clip(path, 200)), ", which git cannot bring back; to take it back: beneath undo ", id, '\n');
  }
  return "";
}

}  // namespace beneath::history
