// /changes and /undo.

#include "launcher/history/history.hpp"

#include "front/console/console.hpp"

namespace beneath::console {

Result<> Console::changes(const Arguments& arguments) {
  const history::Words words = TRY(history::parse_words(arguments.words, "--diff"));
  if (!words.diff) {
    write(history::describe(TRY(bundle_.runtime()->changes(words.request.choice))));
    return {};
  }
  return history::show_diff(bundle_.workspace_root(), words.request.choice, interactive_, [&](std::string_view text) {
    write(text);
    return Result<>();
  });
}

Result<> Console::undo(const Arguments& arguments) {
  const history::Words words = TRY(history::parse_words(arguments.words, "--force --"));
  const UndoResult result = TRY(bundle_.runtime()->undo(words.request));
  write(history::describe(result, "/undo"));
  status_ = result.ok() ? 0 : 1;
  return {};
}

}  // namespace beneath::console
