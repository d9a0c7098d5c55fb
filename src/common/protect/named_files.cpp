#include "common/protect/named_files.hpp"

#include <algorithm>

#include "common/base/text.hpp"
#include "common/protect/inert_config.hpp"

namespace beneath {
namespace {

constexpr auto kNone = std::string_view::npos;
constexpr char kComputed = '\0';  // Stands in a word for what the shell works out.
constexpr int kMaxNesting = 8;

// Besides the inert ones. Their values are patterns, text, addresses, or files that git only reads.
constexpr std::string_view kRunsNothing =
    "advice.* author.* blame.* branch.* color.* commit.template committer.* core.attributesfile core.commentchar "
    "core.excludesfile format.* http.* i18n.* include.path includeif.* log.* maintenance.repo mailmap.* pretty.* "
    "safe.* url.* user.*";

bool runs_nothing(const git::ConfigEntry& entry) {
  static const auto keys = split(kRunsNothing, ' ');
  const git::ConfigKey key(entry.key);
  return is_listed(keys, entry.key) || (key.section == "remote" && is_listed("url pushurl fetch push", key.name)) ||
         is_inert(entry);
}

// Splits a command as a shell does, and then each word again, since a word can be a command for another shell.
class WordFinder {
 public:
  WordFinder(std::string_view home, bool unasked) : home_(home), unasked_(unasked) {}

  void add(NamedFile::Kind kind, std::string_view path) {
    NamedFile file{kind, git::parse_path(path, home_), unasked_};
    if (!file.path.empty() && std::ranges::find(files, file) == files.end()) files.push_back(std::move(file));
  }

  void split_command(std::string_view text, int depth) {
    if (depth > kMaxNesting) return;
    Command command{depth};
    char quote = 0;
    while (!text.empty()) {
      const char c = text.front();
      text.remove_prefix(1);
      if (c == quote || (quote == 0 && (c == '\'' || c == '"'))) {
        quote = quote == 0 ? c : '\0';
      } else if (quote != '\'' && c == '\\' && !text.empty()) {
        if (quote != 0 && std::string_view("$`\"\\").find(text.front()) == kNone) command.word += c;
        command.word += text.front();
        text.remove_prefix(1);
      } else if (quote != '\'' && (c == '$' || c == '`')) {
        command.word += expansion(c, text, depth);
      } else if (quote == 0 && std::string_view(" \t\n;&|()<>").find(c) != kNone) {
        end_word(command);
        if (std::string_view(" \t<>").find(c) == kNone) command.program.clear();
      } else {
        command.word += c;
      }
    }
    end_word(command);
  }

  std::vector<NamedFile> files;

 private:
  struct Command {
    int depth;
    std::string program;
    std::string word;
  };

  // Takes what follows a "$" or a backquote from `text`, and gives what stands for it.
  std::string expansion(char opener, std::string_view& text, int depth) {
    if (opener == '$' && !text.starts_with('(') && !text.starts_with('{')) {
      const auto end = std::ranges::find_if(text, [](unsigned char c) { return std::isalnum(c) == 0 && c != '_'; });
      const std::string_view name(text.begin(), end);
      text.remove_prefix(name.size());
      return name == "HOME" ? std::string(home_) : cat(kComputed);
    }
    const char open = opener == '`' ? opener : text.front();
    const char close = open == '(' ? ')' : open == '{' ? '}' : open;
    if (opener == '$') text.remove_prefix(1);
    std::size_t size = 0;
    for (int level = 1; size < text.size(); ++size) {
      level += text[size] == close ? -1 : text[size] == open ? 1 : 0;
      if (level == 0) break;
    }
    const std::string_view inner = text.substr(0, size);
    text.remove_prefix(std::min(size + 1, text.size()));
    // In braces, only a default value can name anything.
    const std::size_t start = open == '{' ? std::min(inner.find_first_of("-="), inner.size() - 1) + 1 : 0;
    split_command(inner.substr(start), depth + 1);
    return open == '{' && inner == "HOME" ? std::string(home_) : cat(kComputed);
  }

  void end_word(Command& command) {
    const std::string word = std::exchange(command.word, {});
    if (word.empty()) return;
    const std::size_t equals = word.find('=');
    // What git is given is mostly the names of its commands and of branches.
    const bool looked_up = command.program.empty() || is_listed("git git-*", command.program);
    if (command.program.empty() && equals == kNone) command.program = word;
    if (word.find_first_of(" \t\n;&|") != kNone) split_command(word, command.depth + 1);
    if (equals != kNone) add_word(std::string_view(word).substr(equals + 1), looked_up);
    if (!word.starts_with('-')) add_word(word, looked_up);
  }

  void add_word(std::string_view word, bool looked_up) {
    using enum NamedFile::Kind;
    // As in "$(git rev-parse --show-toplevel)/script", or the same from the git directory.
    if (const std::size_t computed = word.rfind(kComputed); computed != kNone) {
      word.remove_prefix(computed + 1);
      if (word.size() > 1 && word.starts_with('/')) add(script, word.substr(1));
      return;
    }
    const bool is_path = word.find('/') != kNone || (!looked_up && word.find('.') != kNone);
    add(is_path ? script : looked_up ? program : argument, word);
  }

  std::string_view home_;
  bool unasked_;
};

}  // namespace

std::vector<NamedFile> files_named_by(const git::ConfigEntry& entry, std::string_view home) {
  if (!entry.value || runs_nothing(entry)) return {};
  const std::string_view value = *entry.value;
  const bool alias = entry.key.starts_with("alias.");
  WordFinder finder(home, !alias);
  if (entry.key == "core.hookspath" || entry.key == "init.templatedir") {
    finder.add(NamedFile::Kind::hooks, value);
    // Husky's hooks only hand over to the scripts one level up.
    if (value.ends_with("/_")) finder.add(NamedFile::Kind::hooks, value.substr(0, value.size() - 2));
  } else if (value.starts_with('!')) {
    finder.split_command(value.substr(1), 0);
  } else {
    // Some keys name a program that no shell sees.
    if (!alias && value.find('/') != kNone) finder.add(NamedFile::Kind::script, value);
    finder.split_command(alias ? cat("git ", value) : git::parse_path(value, "~"), 0);
  }
  return std::move(finder.files);
}

}  // namespace beneath
