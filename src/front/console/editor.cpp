#include "front/console/editor.hpp"

#include <poll.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <cwchar>
#include <utility>
#include <vector>

#include "common/base/text.hpp"

namespace beneath::console {
namespace {

constexpr int kLinesKept = 1000;
constexpr std::size_t kChoicesShown = 100;

// What libedit leaves unbound, or binds otherwise than shells do.
constexpr auto kKeys = std::to_array<std::pair<const char*, const char*>>({
    {"^R", "em-inc-search-prev"},
    {"^U", "vi-kill-line-prev"},
    {"^W", "ed-delete-prev-word"},
    {"\\e[3~", "ed-delete-next-char"},
    {"\\e[1~", "ed-move-to-beg"},
    {"\\e[4~", "ed-move-to-end"},
    {"\\e[1;5C", "em-next-word"},
    {"\\e[1;5D", "ed-prev-word"},
});

LineHistory new_history() {
  LineHistory lines(::history_init(), ::history_end);
  HistEvent event{};
  ::history(lines.get(), &event, H_SETSIZE, kLinesKept);
  ::history(lines.get(), &event, H_SETUNIQUE, 1);
  return lines;
}

std::size_t columns() {
  winsize size{};
  return ::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

std::size_t width(std::wstring_view text) {
  std::size_t total = 0;
  for (const wchar_t character : text) total += ::wcwidth(character) < 0 ? 2 : ::wcwidth(character);
  return total;
}

std::size_t width(const std::string& text) {
  std::wstring wide(text.size(), L'\0');
  const std::size_t length = std::mbstowcs(wide.data(), text.c_str(), wide.size());
  return length > wide.size() ? text.size() : width(std::wstring_view(wide).substr(0, length));
}

void put(const std::string& text) {
  std::fputs(text.c_str(), stdout);
  std::fflush(stdout);
}

std::string in_columns(std::span<const std::string> all) {
  const auto shown = all.first(std::min(all.size(), kChoicesShown));
  std::size_t widest = 0;
  for (const std::string& choice : shown) widest = std::max(widest, width(choice) + 2);
  const std::size_t per_row = std::max<std::size_t>(columns() / widest, 1);
  std::string text;
  for (std::size_t i = 0; i < shown.size(); ++i) {
    const bool row_ends = (i + 1) % per_row == 0 || i + 1 == shown.size();
    text += shown[i] + (row_ends ? "\n" : std::string(widest - width(shown[i]), ' '));
  }
  return all.size() == shown.size() ? text : cat(text, "and ", all.size() - shown.size(), " more\n");
}

}  // namespace

Editor::Editor(Completer completer)
    : completer_(std::move(completer)),
      history_(new_history()),
      editor_(::el_init("beneath", stdin, stdout, stderr), ::el_end) {
  EditLine* editor = editor_.get();
  ::el_set(editor, EL_CLIENTDATA, this);
  ::el_set(editor, EL_EDITOR, "emacs");
  ::el_set(editor, EL_HIST, ::history, history_.get());
  ::el_set(editor, EL_PROMPT, +[](EditLine* self) { return of(self).prompt_.data(); });
  ::el_wset(editor, EL_GETCFN, +[](EditLine* self, wchar_t* out) { return of(self).next_character(*out); });
  ::el_wset(
      editor, EL_ADDFN, L"complete", L"Complete a word", +[](EditLine* self, wint_t) { return of(self).complete(); });
  // Otherwise libedit binds ^U and ^W again whenever it takes the terminal.
  ::el_set(editor, EL_SETTY, "-d", "-kill", "-werase", nullptr);
  for (const auto& [key, action] : kKeys) ::el_set(editor, EL_BIND, key, action, nullptr);
  ::el_source(editor, nullptr);
  ::el_set(editor, EL_BIND, "^I", "complete", nullptr);
  hold_terminal(true);
}

Editor& Editor::of(EditLine* editor) {
  void* self = nullptr;
  ::el_get(editor, EL_CLIENTDATA, &self);
  return *static_cast<Editor*>(self);
}

Editor::End Editor::read(const std::string& prompt, std::span<const int> others) {
  prompt_ = prompt;
  others_ = others;
  interrupted_ = false;
  int count = 0;
  const char* text = ::el_gets(editor_.get(), &count);
  hold_terminal(true);
  if (interrupted_) return End::interrupted;
  if (text == nullptr || count <= 0) return End::end_of_input;
  line_ = text;
  if (line_.ends_with('\n')) line_.pop_back();
  return End::line;
}

int Editor::next_character(wchar_t& character) {
  if (interrupted_) return 0;
  if (const Draft kept = std::exchange(draft, {}); !kept.text.empty()) {
    erase({});
    ::el_winsertstr(editor_.get(), kept.text.c_str());
    ::el_cursor(editor_.get(), -static_cast<int>(kept.text.size() - kept.cursor));
    ::el_set(editor_.get(), EL_REFRESH);
  }
  std::vector<pollfd> fds{{STDIN_FILENO, POLLIN, 0}};
  for (const int fd : others_) fds.push_back({fd, POLLIN, 0});
  for (std::mbstate_t state{};;) {
    if (::poll(fds.data(), fds.size(), -1) < 0) continue;
    if (fds[0].revents == 0) {
      interrupted_ = true;
      draft = on_screen();
      erase(draft);
      // While it searches, libedit keeps the search's own prompt after a newline in the line.
      draft.text.resize(std::min(draft.text.find(L'\n'), draft.text.size()));
      draft.cursor = std::min(draft.cursor, draft.text.size());
      return 0;
    }
    char byte = 0;
    if (::read(STDIN_FILENO, &byte, 1) != 1) return 0;
    std::size_t length = std::mbrtowc(&character, &byte, 1, &state);
    if (length == static_cast<std::size_t>(-1)) {  // What came before was no character, but this may begin one.
      state = {};
      length = std::mbrtowc(&character, &byte, 1, &state);
    }
    if (length <= 1) return 1;
  }
}

Editor::Draft Editor::on_screen() const {
  const LineInfoW* line = ::el_wline(editor_.get());
  return {{line->buffer, line->lastchar}, static_cast<std::size_t>(line->cursor - line->buffer)};
}

void Editor::erase(const Draft& shown) const {
  const char* terminal = nullptr;
  ::el_get(editor_.get(), EL_TERMINAL, &terminal);
  if (terminal == nullptr || std::string_view(terminal) == "dumb") return put("\n");
  const std::size_t rows = (width(prompt_) + width(std::wstring_view(shown.text).substr(0, shown.cursor))) / columns();
  // Erasing downwards from the top left corner would make tmux scroll the whole screen away.
  put(cat(rows == 0 ? "" : cat("\033[", rows, 'A'), "\r \033[J\r"));
}

unsigned char Editor::complete() {
  const LineInfo* line = ::el_line(editor_.get());
  const Completion completion = completer_({line->buffer, line->cursor});
  if (!completion.insertion.empty()) {
    return ::el_insertstr(editor_.get(), completion.insertion.c_str()) == 0 ? CC_REFRESH : CC_ERROR;
  }
  if (completion.choices.size() < 2) return CC_ERROR;
  erase(on_screen());
  put(in_columns(completion.choices));
  ::el_set(editor_.get(), EL_REFRESH);
  return CC_NORM;
}

void Editor::use_history(std::string file) {
  if (file == history_file_) return;
  history_file_ = std::move(file);
  HistEvent event{};
  ::history(history_.get(), &event, H_CLEAR);
  ::history(history_.get(), &event, H_LOAD, history_file_.c_str());
}

void Editor::remember(const std::string& line) {
  if (trim(line).empty() || line.starts_with(' ')) return;
  HistEvent event{};
  ::history(history_.get(), &event, H_ENTER, line.c_str());

  // The file may have gained another console's lines, so it is added to, not written from memory.
  const LineHistory stored = new_history();
  const std::string fresh = cat(history_file_, '.', ::getpid());
  ::history(stored.get(), &event, H_LOAD, history_file_.c_str());
  ::history(stored.get(), &event, H_ENTER, line.c_str());
  if (::history(stored.get(), &event, H_SAVE, fresh.c_str()) < 0 ||
      ::rename(fresh.c_str(), history_file_.c_str()) != 0) {
    ::unlink(fresh.c_str());
  }
}

}  // namespace beneath::console
