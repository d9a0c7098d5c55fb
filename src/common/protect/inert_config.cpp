#include "common/protect/inert_config.hpp"

#include <algorithm>
#include <array>

#include "common/base/text.hpp"

namespace beneath {
namespace {

enum class Value {
  listed,    // Only the rule's words.
  boolean,   // Or one of the rule's words.
  off,       // Turning it on would run a program.
  number,    // Or one of the rule's words.
  word,      // One line that cannot pass for an option.
  text,      // Only ever shown or stored.
  location,  // A plain URL, a path or a remote's name.
};

// Lists are separated by spaces. A section that ends in ".*" takes a subsection.
struct Rule {
  std::string_view section;
  std::string_view names;
  Value value;
  std::string_view words = {};
};

// Left out on purpose, though git writes them: remote.*.promisor and its kin, with which a mere `git status` fetches
// from the remote; remote.*.push, which can force; and modes of core.sharedRepository that let all write.
constexpr auto kRules = std::to_array<Rule>({
    {"core", "repositoryformatversion", Value::listed, "0 1"},
    {"core", "bare filemode symlinks ignorecase precomposeunicode sparsecheckout sparsecheckoutcone", Value::boolean},
    {"core", "quotepath longpaths preloadindex commitgraph multipackindex splitindex", Value::boolean},
    {"core", "logallrefupdates", Value::boolean, "always"},
    {"core", "sharedrepository", Value::boolean, "umask group 0600 0640 0644 0660 0664 0700 0750 0755 0770 0775"},
    {"core", "autocrlf", Value::boolean, "input"},
    {"core", "safecrlf", Value::boolean, "warn"},
    {"core", "untrackedcache", Value::boolean, "keep"},
    {"core", "fsmonitor", Value::listed, "false"},  // To an older git, any other word names a program.
    {"core", "eol", Value::listed, "lf crlf native"},
    {"core", "abbrev compression", Value::number, "auto no -1"},
    {"core", "whitespace", Value::text},
    {"core", "worktree", Value::word},
    {"extensions", "worktreeconfig relativeworktrees", Value::boolean},
    {"extensions", "objectformat", Value::listed, "sha1 sha256"},
    {"extensions", "refstorage", Value::listed, "files reftable"},
    {"index", "sparse skiphash", Value::boolean},
    {"index", "version", Value::number},
    {"index", "threads", Value::number, "true false"},
    {"worktree", "userelativepaths guessremote", Value::boolean},
    {"init", "defaultbranch", Value::word},
    {"receive", "denynonfastforwards denydeletes", Value::boolean},
    {"receive", "denycurrentbranch", Value::boolean, "refuse warn ignore"},

    {"user", "name email", Value::text},
    {"user", "useconfigonly", Value::boolean},
    {"author", "name email", Value::text},
    {"committer", "name email", Value::text},

    {"remote", "pushdefault", Value::location},
    {"remote.*", "url pushurl", Value::location},
    {"remote.*", "fetch gh-resolved", Value::word},
    {"remote.*", "mirror prune skipdefaultupdate skipfetchall", Value::boolean},
    {"remote.*", "tagopt", Value::listed, "--tags --no-tags"},
    {"remote.*", "followremotehead", Value::listed, "create warn always never"},
    {"branch", "autosetupmerge", Value::boolean, "always inherit simple"},
    {"branch", "autosetuprebase", Value::listed, "never local remote always"},
    {"branch", "sort", Value::text},
    {"branch.*", "remote pushremote", Value::location},
    // Editors add the last three.
    {"branch.*", "merge vscode-merge-base gh-merge-base github-pr-owner-number", Value::word},
    {"branch.*", "rebase", Value::boolean, "merges interactive"},
    {"branch.*", "description", Value::text},
    {"submodule", "active", Value::word},
    {"submodule", "recurse", Value::off},
    {"submodule", "fetchjobs", Value::number},
    {"submodule.*", "url", Value::location},
    {"submodule.*", "active shallow", Value::boolean},
    {"submodule.*", "branch", Value::word},
    {"submodule.*", "update", Value::listed, "checkout rebase merge none"},
    {"submodule.*", "fetchrecursesubmodules", Value::boolean, "on-demand"},

    {"pull", "rebase", Value::boolean, "merges interactive"},
    {"pull", "ff", Value::boolean, "only"},
    {"push", "default", Value::listed, "nothing current upstream tracking simple matching"},
    {"push", "autosetupremote followtags", Value::boolean},
    {"push", "gpgsign", Value::off},
    {"fetch", "prune writecommitgraph", Value::boolean},
    {"merge", "ff", Value::boolean, "only"},
    {"merge", "autostash stat", Value::boolean},
    {"merge", "conflictstyle", Value::listed, "merge diff3 zdiff3"},
    {"merge", "renamelimit", Value::number},
    {"rebase", "autostash autosquash updaterefs", Value::boolean},
    {"rerere", "enabled autoupdate", Value::boolean},
    {"commit", "gpgsign", Value::off},
    {"commit", "verbose", Value::boolean},
    {"tag", "gpgsign forcesignannotated", Value::off},
    {"tag", "sort", Value::text},
    {"diff", "algorithm", Value::listed, "default myers minimal patience histogram"},
    {"diff", "renames", Value::boolean, "copy copies"},
    {"diff", "mnemonicprefix noprefix", Value::boolean},
    {"diff", "context renamelimit", Value::number},
    {"status", "short branch showstash", Value::boolean},
    {"log", "date decorate", Value::word},
    {"log", "showsignature", Value::off},
    {"color", "*", Value::word},
    {"color.*", "*", Value::word},
    {"advice", "*", Value::boolean},
    {"gc", "auto autopacklimit", Value::number},
    {"gc", "autodetach writecommitgraph", Value::boolean},
    {"maintenance", "auto autodetach", Value::boolean},
    {"feature", "manyfiles", Value::boolean},
    {"pack", "threads", Value::number},
    {"http", "postbuffer", Value::number},
    {"lfs", "repositoryformatversion", Value::number},
    {"lfs", "locksverify", Value::boolean},
    {"lfs.*", "locksverify", Value::boolean},
    {"lfs.*", "access", Value::listed, "basic none"},
});

constexpr auto kNone = std::string_view::npos;

bool is_control(unsigned char byte) { return byte < 0x20 || byte == 0x7f; }

bool is_word(std::string_view text) {
  return !text.empty() && !text.starts_with('-') && std::ranges::none_of(text, is_control);
}

// Git decodes these before it hands a URL's parts to ssh or to a credential helper.
bool has_encoded_control(std::string_view url) {
  for (auto at = url.find('%'); at != kNone; at = url.find('%', at + 1)) {
    const auto byte = parse_number<unsigned char>(url.substr(at + 1, 2), 16);
    if (byte && is_control(*byte)) return true;
  }
  return false;
}

// ssh puts the user and the host into the shell commands of the user's ssh config, so their alphabet is narrow.
bool is_plain_authority(std::string_view authority, std::string_view extra = {}) {
  char previous = '@';
  for (const char c : authority) {
    const bool alphanumeric = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9');
    if (!alphanumeric && std::string_view("._-+@:[]").find(c) == kNone && extra.find(c) == kNone) return false;
    if (c == '-' && (previous == '@' || previous == '[')) return false;
    previous = c;
  }
  return !authority.empty();
}

// Git looks for a bracketed host anywhere in the URL.
bool is_plain_remote_path(std::string_view path) { return !path.starts_with('-') && path.find('[') == kNone; }

bool is_plain_location(std::string_view url) {
  if (!is_word(url)) return false;
  const std::size_t colon = url.find(':');
  if (colon == kNone || url.find('/') < colon) return true;  // A path or a name.
  if (has_encoded_control(url)) return false;

  if (url.substr(colon).starts_with("://")) {
    const std::string_view scheme = url.substr(0, colon);
    const std::string_view rest = url.substr(colon + 3);
    const std::size_t slash = std::min(rest.find('/'), rest.size());
    if (scheme == "file") return slash == 0;
    if (scheme == "https" || scheme == "http") return is_plain_authority(rest.substr(0, slash), "%~=");
    return is_listed("ssh git git+ssh ssh+git", scheme) && is_plain_authority(rest.substr(0, slash)) &&
           is_plain_remote_path(rest.substr(slash)) && ascii_lower(rest).find("%5b") == kNone;
  }
  // [user@]host:path, where a second colon would make "host" the name of a helper program.
  const std::size_t end = url.find('[') < colon ? url.find(':', url.find(']')) : colon;
  return end != kNone && !url.substr(end).starts_with("::") && is_plain_authority(url.substr(0, end)) &&
         is_plain_remote_path(url.substr(end + 1));
}

bool is_plain_subsection(std::string_view section, std::string_view name) {
  if (!is_word(name)) return false;
  // A remote's name stands in for a missing URL, and one named like a URL or a path would capture that.
  if (section == "remote") return name.find(':') == kNone && !name.starts_with('/') && !name.starts_with('.');
  // A submodule's name is a path under .git/modules.
  if (section == "submodule") return cat('/', name, '/').find("/../") == kNone && name.find('\\') == kNone;
  return true;
}

bool covers(const Rule& rule, const git::ConfigKey& key) {
  if (!rule.section.starts_with(key.section)) return false;
  if (rule.section.substr(key.section.size()) != (key.subsection ? ".*" : "")) return false;
  return is_listed(rule.names, key.name);
}

bool accepts(const Rule& rule, const std::optional<std::string>& value) {
  if (value && is_listed(rule.words, *value)) return true;
  switch (rule.value) {
    case Value::listed:
      return false;
    case Value::boolean:
      return git::parse_boolean(value).has_value();
    case Value::off:
      return git::parse_boolean(value) == false;
    case Value::number:
      return value && parse_number<unsigned>(*value);
    case Value::word:
      return value && is_word(*value);
    case Value::text:
      return value && std::ranges::none_of(*value, [](char c) { return is_control(c) && c != '\n' && c != '\t'; });
    case Value::location:
      return value && is_plain_location(*value);
  }
  return false;
}

}  // namespace

bool is_inert(const git::ConfigEntry& entry) {
  const git::ConfigKey key(entry.key);
  if (key.subsection && !is_plain_subsection(key.section, *key.subsection)) return false;
  const auto rule = std::ranges::find_if(kRules, [&](const Rule& candidate) { return covers(candidate, key); });
  return rule != kRules.end() && accepts(*rule, entry.value);
}

}  // namespace beneath
