#pragma once

#include <histedit.h>

#include <functional>
#include <memory>
#include <span>
#include <string>

#include "front/console/console.hpp"

namespace beneath::console {

using LineHistory = std::unique_ptr<History, void (*)(History*)>;

// libedit, made interruptible. The terminal stays without echo for as long as this lives, so that what is typed
// ahead does not land in a command's output.
class Editor {
 public:
  using Completer = std::function<Completion(std::string_view before_cursor)>;
  explicit Editor(Completer completer);
  Editor(Editor&&) = delete;

  enum class End { line, end_of_input, interrupted };
  // Edits a line until it is entered or one of `others` is readable. In that case the prompt is taken off the screen,
  // and the next call goes on with the draft.
  End read(const std::string& prompt, std::span<const int> others);
  const std::string& line() const { return line_; }

  struct Draft {
    std::wstring text;
    std::size_t cursor = 0;
  };
  Draft draft;

  // Replaces the history with that of `file`.
  void use_history(std::string file);
  void remember(const std::string& line);

  void resized() { ::el_resize(editor_.get()); }
  void hold_terminal(bool hold) { ::el_set(editor_.get(), EL_PREP_TERM, hold ? 1 : 0); }

 private:
  static Editor& of(EditLine* editor);
  int next_character(wchar_t& character);
  unsigned char complete();
  Draft on_screen() const;
  void erase(const Draft& shown) const;

  Completer completer_;
  LineHistory history_;
  std::unique_ptr<EditLine, void (*)(EditLine*)> editor_;
  std::string history_file_;
  std::string prompt_;
  std::string line_;
  std::span<const int> others_;
  bool interrupted_ = false;
};

}  // namespace beneath::console
