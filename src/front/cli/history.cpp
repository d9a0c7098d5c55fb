// `beneath changes` and `beneath undo`.

#include "launcher/history/history.hpp"

#include "common/base/file.hpp"
#include "common/base/links.hpp"
#include "common/base/path.hpp"
#include "front/cli/commands.hpp"
#include "launcher/history/steps.hpp"
#include "launcher/launch/helper.hpp"
#include "launcher/policy/places.hpp"

namespace beneath::cli {
namespace {

Result<> print(std::string_view text) { return write_all(STDOUT_FILENO, text); }

Result<> show_changes(const history::Words& words) {
  const std::string root = TRY(history::root_of_steps(words.root));
  if (words.diff) {
    const bool colour = ::isatty(STDOUT_FILENO) != 0 && policy::variable("NO_COLOR").empty();
    return history::show_diff(root, words.request.choice, colour, print);
  }
  const Changes found = TRY(history::changes(root, words.request.choice));
  return print(words.json ? history::to_json(found) : history::describe(found));
}

Result<int> take_back(history::Words words) {
  const std::string root = TRY(history::root_of_steps(words.root));
  const Workspace workspace = TRY(resolve_workspace(".", root));
  const std::string helper = TRY(find_helper());
  const std::string here = TRY(real_path("."));
  // A path names a link, not what that leads to.
  for (std::string& path : words.request.paths) {
    const std::string whole = normalize(join_path(is_within(workspace.root, here) ? here : workspace.root, path));
    path =
        is_within(workspace.root, whole) ? whole : join_path(trace_links(parent_of(whole)).end, last_component(whole));
  }
  const UndoResult result = TRY(history::undo(workspace, words.request, helper));
  TRY(write_all(result.ok() ? STDOUT_FILENO : STDERR_FILENO, history::describe(result, "beneath undo")));
  return result.ok() ? 0 : 1;
}

}  // namespace

int changes(Args args) {
  const auto words = history::parse_words(args, "--root --diff --json");
  if (!words) return complain(words.error(), 2);
  const Result<> shown = show_changes(*words);
  return shown ? 0 : complain(shown.error(), 1);
}

int undo(Args args) {
  const auto words = history::parse_words(args, "--root --force --");
  if (!words) return complain(words.error(), 2);
  const Result<int> status = take_back(*words);
  return status ? *status : complain(status.error(), 1);
}

}  // namespace beneath::cli
