#include "launcher/policy/carry/notes.hpp"

#include <algorithm>

#include "common/base/hash.hpp"
#include "common/base/path.hpp"
#include "common/base/text.hpp"
#include "launcher/policy/carry/source.hpp"

namespace beneath::carry {
namespace {

void add(Spec& spec, Note note) {
  if (std::ranges::count(spec.notes, note) == 0) spec.notes.push_back(std::move(note));
}

}  // namespace

void note_left_out(Spec& spec, std::string_view where, const std::vector<std::string>& items) {
  for (const std::string& item : items) add(spec, {cat("not carried over from ", where), item});
}

void note_wanted(Spec& spec, std::string_view where, const std::vector<std::string>& flags) {
  for (const std::string& flag : flags) add(spec, {cat("a setting in ", where, " needs"), flag});
}

void note_closed_imports(policy::View& view, std::string_view where, std::string_view text, const CopyOf& copy_of) {
  for (const std::string_view line : split(text, '\n')) {
    for (const std::string_view word : split(trim(line), ' ')) {
      if (!word.starts_with("@~/") && !word.starts_with("@/")) continue;
      const std::string path = policy::expand_home(word.substr(1));
      const bool works =
          word[1] == '~' ? !copy_of(word.substr(3)).empty() : view.covers(path) || is_within(view.spec.root(), path);
      if (!works && ::access(path.c_str(), F_OK) == 0) note_left_out(view.spec, where, {cat("the import ", word)});
    }
  }
}

void note_unusable(Spec& spec, std::string_view where, std::string_view cause) {
  add(spec, {cat(where, " is not carried over"), std::string(cause), true});
}

}  // namespace beneath::carry

namespace beneath {

std::string take_notes(const Spec& spec) {
  constexpr std::size_t kMaxItems = 40;
  if (spec.notes.empty()) return "";
  // Without a place to remember them in, they are said every time.
  const Fd list =
      policy::open_state_directory(spec, spec.state_dir)
          .and_then([](const Fd& state) {
            return open_at(state.get(), "told", O_RDWR | O_APPEND | O_CREAT | O_NOFOLLOW | O_NONBLOCK, 0600);
          })
          .value_or(Fd());
  const std::string told = list ? read_all(list.get(), carry::kMaxFileBytes).value_or("") : "";
  std::string marks;
  struct Line {
    std::vector<std::string> items;
    std::size_t unsaid = 0;  // These wait for the next run.
  };
  std::map<std::string, Line> lines;
  for (const Note& note : spec.notes) {
    const std::string mark = sha256_hex(cat(note.heading, '\n', note.item)).substr(0, 16) + '\n';
    if (!note.every_run && told.find(mark) != std::string::npos) continue;
    Line& line = lines[note.heading];
    if (line.items.size() == kMaxItems) {
      ++line.unsaid;
      continue;
    }
    if (!note.every_run) marks += mark;
    line.items.push_back(note.item);
  }
  if (list) (void)write_all(list.get(), marks);
  std::string text;
  for (const auto& [heading, line] : lines) {
    const std::string more = line.unsaid > 0 ? cat(" and ", line.unsaid, " more") : "";
    text += cat("beneath: ", printable(cat(heading, ": ", join(line.items, ", "), more)), '\n');
  }
  return text;
}

}  // namespace beneath
