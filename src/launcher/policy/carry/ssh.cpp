// ssh takes its home from /etc/passwd and ignores HOME, so it has to be led to the copies.

#include <glob.h>

#include <algorithm>

#include "common/base/path.hpp"
#include "common/base/text.hpp"
#include "launcher/policy/carry/notes.hpp"
#include "launcher/policy/carry/parts.hpp"

namespace beneath::carry {
namespace {

constexpr const char* kSystemConfig = "/etc/ssh/ssh_config";
constexpr int kMaxIncludes = 200;

bool is_keyword(const Node& line, std::string_view keyword) { return ascii_lower(line.key) == keyword; }

std::vector<std::string> included_files(std::string_view globs, const std::string& base) {
  std::vector<std::string> files;
  const bool is_one = unquoted(globs) != globs && unquoted(globs).find('"') == std::string_view::npos;
  for (const std::string_view word : is_one ? std::vector{globs} : split(globs, ' ')) {
    glob_t found{};
    if (::glob(join_path(base, policy::expand_home(unquoted(word))).c_str(), 0, nullptr, &found) == 0) {
      files.insert(files.end(), found.gl_pathv, found.gl_pathv + found.gl_pathc);
    }
    ::globfree(&found);
  }
  return files;
}

// In a user namespace root's files seem to be a stranger's, and ssh refuses to include those.
void own_included_files(Spec& spec, std::string_view text, int& count) {
  const Node lines = parse_words(text).value_or(Node{});
  for (const Node& line : lines.children) {
    if (!is_keyword(line, "include")) continue;
    for (const std::string& file : included_files(line.text, "/etc/ssh")) {
      const std::string path = trace_links(file).end;
      const auto included = read_file(AT_FDCWD, path, kMaxFileBytes);
      if (!included || ++count > kMaxIncludes || !(is_within("/etc", path) || is_within("/usr", path))) continue;
      spec.view_files.push_back({path, *included});
      own_included_files(spec, *included, count);
    }
  }
}

// Without comments, which are free text.
std::string host_keys_in(std::string_view text) {
  std::string keys;
  keys.reserve(text.size());
  for (const std::string_view whole : split(text, '\n')) {
    const std::string_view line = trim(whole);
    if (line.empty() || line[0] == '#') continue;
    std::size_t end = 0;
    for (int fields = line[0] == '@' ? 4 : 3; fields > 0 && end != std::string_view::npos; --fields) {
      end = line.find_first_not_of(" \t", end);
      end = std::min(line.find(' ', end), line.find('\t', end));
    }
    keys.append(line.substr(0, end)).append(1, '\n');
  }
  return keys;
}

class UserConfig {
 public:
  UserConfig(policy::View& view, const Rule& rule, Copies& copies) : view_(view), rule_(rule), copies_(copies) {}

  // Nothing if there is no such file.
  std::optional<std::string> read(const std::string& path) const {
    auto found = read_source(view_, path);
    if (found && !*found) note_unusable(view_.spec, shown(path), found->error().message);
    return found && *found ? std::optional(std::move((*found)->text)) : std::nullopt;
  }

  std::string carried(const std::string& path, std::string_view text) {
    const auto settings = parse(*rule_.format, text);
    if (!settings) note_unusable(view_.spec, shown(path), settings.error().message);
    Node kept = copies_.filtered(settings.value_or(Node{}), rule_, shown(path));
    std::string out;
    for (Node& line : kept.children) {
      if (is_keyword(line, "identityfile")) line.text = public_half(line.text);
      out += is_keyword(line, "include") ? includes(line.text) : cat(line.key, ' ', line.text, '\n');
    }
    return out;
  }

  std::string spelled_inside(std::string_view path) const {
    return in_double_quotes(join_path(view_.spec.home(), path));
  }

 private:
  // Each stays a file of its own, since a Host line holds to the end of its file.
  std::string includes(std::string_view globs) {
    std::string out;
    for (const std::string& file : included_files(globs, policy::user_home() + "/.ssh")) {
      const auto text = ++files_ > kMaxIncludes ? std::nullopt : read(file);
      if (!text || text->find("PRIVATE KEY-----") != std::string::npos) continue;
      const std::string copy = cat(".ssh/included/", files_);
      copies_.put(copy, carried(file, *text));
      out += cat("Include ", spelled_inside(copy), '\n');
    }
    return out;
  }

  // With it, ssh knows which of the key agent's keys to offer.
  std::string public_half(const std::string& value) {
    const std::string key = policy::expand_home(unquoted(value));
    if (!key.starts_with('/') || view_.covers(key)) return value;
    const std::string text = read(key.ends_with(".pub") ? key : key + ".pub").value_or("");
    const auto words = split(trim(text), ' ');
    if (words.size() < 2 || !is_listed("ssh-* ecdsa-* sk-*", words[0]) || !words[1].starts_with("AAAA")) return value;
    const std::string copy = cat(".ssh/identities/", ++files_, ".pub");
    copies_.put(copy, cat(words[0], ' ', words[1], '\n'));
    return spelled_inside(copy);
  }

  policy::View& view_;
  const Rule& rule_;
  Copies& copies_;
  int files_ = 0;
};

// These come first on the PATH, and git is told of the first.
void add_wrappers(policy::View& view, Copies& copies) {
  const std::string home = view.spec.home();
  const std::string ssh = view.find_program("ssh");
  if (ssh.empty() || home.find(':') != std::string::npos) return;
  for (const char* name : {"ssh", "scp", "sftp"}) {
    const std::string program = shell_quote(join_path(parent_of(ssh), name));
    copies.put(cat(".beneath/bin/", name),
               cat("#!/bin/sh\nexec ", program, " -F ", shell_quote(home + "/.ssh/config"), " \"$@\"\n"), true);
  }
  view.set_variable("GIT_SSH", home + "/.beneath/bin/ssh");
  view.set_variable("PATH", cat(home, "/.beneath/bin:", view.variable_inside("PATH")));
}

}  // namespace

Result<> add_ssh(policy::View& view, const Entry& entry, Copies& copies) {
  Spec& spec = view.spec;
  const std::string system =
      view.covers(kSystemConfig) ? read_file(AT_FDCWD, kSystemConfig, kMaxFileBytes).value_or("") : "";
  int count = 0;
  if (spec.become || ::geteuid() != 0) own_included_files(spec, system, count);

  // Whoever grants the real directory gets ssh as it is.
  const std::string real = policy::user_home() + "/.ssh";
  if (real == "/.ssh" || ::access(real.c_str(), F_OK) != 0 || view.covers(real) || is_within(spec.root(), real))
    return {};
  const Rule rule = TRY(Rule::parse(entry.rule));
  UserConfig user(view, rule, copies);
  const auto hosts = user.read(real + "/known_hosts");
  const auto config = user.read(real + "/config");
  if (!hosts && !config) return {};
  if (hosts) copies.put(".ssh/known_hosts", host_keys_in(*hosts));
  // With -F, ssh does not read the system's file itself.
  copies.put(".ssh/config", cat("UserKnownHostsFile ", user.spelled_inside(".ssh/known_hosts"), '\n',
                                user.carried(real + "/config", config.value_or("")), "Match all\n", system));
  add_wrappers(view, copies);
  for (const char* name : {"/.ssh/config", "/.ssh/known_hosts"}) {
    spec.view_links.push_back({spec.names.user_home + name, spec.home() + name});
  }
  return {};
}

}  // namespace beneath::carry
