#pragma once

#include <string>
#include <string_view>

#include "beneath/history.hpp"
#include "common/base/error.hpp"
#include "common/plan/outcome.hpp"
#include "launcher/policy/settings.hpp"

// What the front doors can ask of a workspace's journal.
namespace beneath::history {

// Newest first.
Result<std::vector<StepInfo>> list_steps(const std::string& root, std::size_t most);
Result<Changes> changes(const std::string& root, const StepChoice& choice);
// A unified diff of the files, a piece at a time, and safe for a terminal.
Result<> show_diff(const std::string& root, const StepChoice& choice, bool colour,
                   const std::function<Result<>(std::string_view)>& write);
// `helper` is the path of sandbox-helper.
Result<UndoResult> undo(const Workspace& workspace, const UndoRequest& request, const std::string& helper);

// For the end of a run: how to undo it, if it has destroyed what git cannot bring back. Else nothing.
std::string closing_line(const Spec& spec, const Outcome& outcome);

// What a person types after `changes` or `undo`.
struct Words {
  UndoRequest request;
  std::optional<std::string> root;
  bool diff = false;
  bool json = false;
};
// `flags` are the ones that are known besides --since, with spaces between; "--" among them admits paths.
Result<Words> parse_words(std::span<const std::string> words, std::string_view flags);

// For a person. Each is whole lines, and safe for a terminal.
std::string describe(const StepInfo& step);
std::string describe(const Changes& changes);
// `undo_command` is how an undo is asked for where the text will be read.
std::string describe(const UndoResult& result, std::string_view undo_command);
std::string to_json(const Changes& changes);
std::string amount_of(std::int64_t bytes);

}  // namespace beneath::history
