// The user's own git config stays closed, since it may hold tokens. A copy of its harmless part is seeded instead.

#include <linux/openat2.h>

#include <algorithm>

#include "common/base/glob.hpp"
#include "common/base/path.hpp"
#include "common/base/text.hpp"
#include "common/git/config.hpp"
#include "launcher/policy/settings.hpp"
#include "launcher/policy/view.hpp"

namespace beneath::policy {
namespace {

constexpr std::string_view kCarried =
    "user.name user.email user.useconfigonly author.name author.email committer.name committer.email "
    "init.defaultbranch core.autocrlf core.eol core.safecrlf core.whitespace core.quotepath core.abbrev "
    "core.commentchar pull.rebase pull.ff push.default push.autosetupremote push.followtags fetch.prune "
    "merge.conflictstyle merge.ff merge.log rebase.autosquash rebase.autostash rebase.updaterefs rerere.enabled "
    "rerere.autoupdate diff.algorithm diff.renames diff.colormoved diff.mnemonicprefix diff.noprefix "
    "branch.autosetupmerge branch.autosetuprebase branch.sort tag.sort commit.verbose commit.cleanup log.date "
    "log.decorate status.short status.branch status.showuntrackedfiles color.* advice.* i18n.* alias.* "
    "safe.directory filter.lfs.* commit.gpgsign tag.gpgsign gpg.format";
constexpr std::string_view kGitIgnoreSeed = ".config/git/ignore";
constexpr std::size_t kMaxSeedBytes = 1 << 20;

// An alias can hold anything: only plain git commands come along, and none with room for a credential.
bool is_plain_alias(std::string_view value) {
  std::string text = ascii_lower(trim(value));
  std::erase_if(text, [](char c) { return c == '"' || c == '\'' || c == '\\'; });
  std::ranges::replace_if(text, [](char c) { return c == '\t' || c == '\n'; }, ' ');
  if (text.empty() || text[0] < 'a' || text[0] > 'z' || text.find_first_of("!@/") != std::string::npos) return false;
  const auto holds = [&](std::string_view part) { return text.find(part) != std::string::npos; };
  const std::string command = text.substr(0, text.find(' '));
  if (is_listed("config clone send-email imap-send svn p4", command)) return false;
  // These pass free text on to a server.
  if (is_listed("push fetch pull ls-remote", command) && (holds(" -o") || holds("="))) return false;
  return std::ranges::none_of(split("authorization bearer token passw secret credential cookie http. -option", ' '),
                              holds);
}

bool is_carried(const git::ConfigEntry& entry) {
  return is_listed(kCarried, entry.key) &&
         (!entry.key.starts_with("alias.") || is_plain_alias(entry.value.value_or("")));
}

std::string in_quotes(std::string_view text) {
  std::string out = "\"";
  for (const char c : text) out += c == '\n' ? "\\n" : c == '"' || c == '\\' ? cat('\\', c) : cat(c);
  return out + '"';
}

std::string spell(const git::ConfigEntry& entry) {
  const std::size_t first = entry.key.find('.');
  const std::size_t last = entry.key.rfind('.');
  return cat('[', entry.key.substr(0, first),
             first == last ? "" : " " + in_quotes(entry.key.substr(first + 1, last - first - 1)), "]\n\t",
             entry.key.substr(last + 1), entry.value ? " = " + in_quotes(*entry.value) : "", '\n');
}

// As git matches: braces are plain, and a final slash takes in everything below.
bool matches(std::string_view pattern, std::string_view text) {
  std::string escaped;
  for (const char c : pattern) escaped += c == '{' || c == '}' ? cat('\\', c) : cat(c);
  if (escaped.ends_with('/')) escaped += "**";
  // A Glob is for relative paths with single slashes.
  const auto tidy = [](std::string_view path) { return normalize(path).substr(1); };
  const auto glob = Glob::compile(tidy(escaped));
  return glob && glob->matches(tidy(text));
}

// The user's global config, as git would read it in one repository.
class UserConfig {
 public:
  explicit UserConfig(View& view) : view_(view), names_(view.spec.names) {}

  Result<> load() {
    // git reads this one for itself inside, but what it names must be pinned too.
    TRY(read("/etc/gitconfig", {.applies = false}));
    const std::string top = config_home();
    if (!top.empty()) ignore_file_ = top + "/git/ignore";
    if (variable("GIT_CONFIG_GLOBAL").starts_with('/')) return read(std::string(variable("GIT_CONFIG_GLOBAL")), {});
    if (!top.empty()) TRY(read(top + "/git/config", {}));
    if (!user_home().empty()) TRY(read(user_home() + "/.gitconfig", {}));
    return {};
  }

  std::string ignore_text() const { return read_named(ignore_file_); }

  std::string carried_text() const {
    std::string key = signing_key_;
    if (signs_with_ssh_ && (key.starts_with('/') || key.starts_with('~'))) {
      // ~/.ssh is closed, so the public half goes in as text. The private half stays with the key agent.
      key = trim(read_named(expand_home(key.ends_with(".pub") ? key : key + ".pub")));
      key = key.empty() || key.find('\n') != std::string::npos ? signing_key_ : "key::" + key;
    }
    return key.empty() ? carried_ : carried_ + spell({"user.signingkey", key});
  }

  bool signs_with_ssh() const { return signs_with_ssh_; }
  bool signs_with_gpg() const { return !signs_with_ssh_ && (signs_ || !signing_key_.empty()); }

 private:
  struct Source {
    int depth = 0;
    bool applies = true;  // If not, it only pins: the sandbox can switch branches and add remotes.
    bool trusted = true;  // If not, it cannot name a file to be copied in.
  };

  Result<> read(const std::string& file, Source source) {
    constexpr int kMaxFiles = 200;
    if (source.depth > git::kMaxIncludeDepth || ++files_ > kMaxFiles) {
      return fail(Code::invalid_config, cat(file, ": git config includes go round in a circle"));
    }
    const Route route = trace_links(file);
    view_.pin(route);
    if (!route.exists) return {};
    const auto text = read_file(AT_FDCWD, route.end, git::kMaxConfigBytes);
    if (!text) return {};
    const auto entries = git::parse_config(*text);
    if (!entries) return fail(Code::invalid_config, cat(file, ": ", entries.error().message));
    source.trusted = source.trusted && view_.trusts(route);
    for (const git::ConfigEntry& entry : *entries) TRY(take(entry, file, source));
    return {};
  }

  Result<> take(const git::ConfigEntry& entry, const std::string& file, Source source) {
    const std::string& key = entry.key;
    const std::string value = entry.value.value_or("");
    if (const auto include = git::parse_include(entry, file, user_home())) {
      if (!include->condition.empty() && !holds(include->condition, file)) source.applies = false;
      ++source.depth;
      return read(include->file, source);
    }
    if (key == "core.hookspath" && !value.empty()) {
      view_.spec.names.relative_hooks |= !expand_home(value).starts_with('/');
      view_.pin(trace_links(join_path(names_.root, expand_home(value))));
      for (const std::string& outer : view_.outer_roots) view_.pin(trace_links(join_path(outer, expand_home(value))));
    }
    if (!source.applies) return {};
    if (key == "core.excludesfile" && source.trusted) ignore_file_ = git::parse_path(value, user_home());
    if (key == "user.signingkey" && source.trusted) signing_key_ = value;
    if (key == "commit.gpgsign") signs_ = git::parse_boolean(entry.value) != false;
    if (key == "gpg.format") signs_with_ssh_ = value == "ssh";
    if (is_carried(entry)) carried_ += spell(entry);
    return {};
  }

  bool holds(const std::string& condition, const std::string& file) const {
    const std::size_t colon = condition.find(':');
    const std::string kind = condition.substr(0, colon);
    const std::string pattern = condition.substr(colon + 1);
    if (kind == "gitdir" || kind == "gitdir/i") return is_our_git_dir(pattern, file, kind != "gitdir");
    if (names_.git_dir.empty()) return false;
    if (kind == "onbranch") {
      constexpr std::string_view kBranch = "ref: refs/heads/";
      const std::string head = read_file(AT_FDCWD, names_.git_dir + "/HEAD", 4096).value_or("");
      return head.starts_with(kBranch) && matches(pattern, trim(head).substr(kBranch.size()));
    }
    constexpr std::string_view kRemote = "hasconfig:remote.*.url:";
    if (!condition.starts_with(kRemote)) return false;
    const auto entries =
        read_file(AT_FDCWD, names_.common_dir + "/config", git::kMaxConfigBytes).and_then([](const std::string& text) {
          return git::parse_config(text);
        });
    return entries && std::ranges::any_of(*entries, [&](const git::ConfigEntry& entry) {
             return entry.key.starts_with("remote.") && entry.key.ends_with(".url") &&
                    matches(condition.substr(kRemote.size()), entry.value.value_or(""));
           });
  }

  bool is_our_git_dir(std::string pattern, const std::string& file, bool ignore_case) const {
    if (pattern.starts_with("~/")) {
      pattern.replace(0, 1, names_.user_home);
    } else if (pattern.starts_with("./")) {
      pattern.replace(0, 1, parent_of(trace_links(file).end));
    } else if (!pattern.starts_with('/')) {
      pattern.insert(0, "**/");
    }
    // Where there is no repository yet, `git init` would put it here.
    const std::string git_dir = names_.git_dir.empty() ? names_.root + "/.git" : names_.git_dir;
    return ignore_case ? matches(ascii_lower(pattern), ascii_lower(git_dir)) : matches(pattern, git_dir);
  }

  std::string read_named(const std::string& path) const {
    if (!path.starts_with('/') || ::access(path.c_str(), F_OK) != 0) return "";
    const Route route = trace_links(path);
    if (view_.planted_link(route) != nullptr) return "";
    const Fd file = open_resolved(AT_FDCWD, route.end.c_str(), O_RDONLY | O_NONBLOCK, 0, RESOLVE_NO_SYMLINKS);
    return file ? read_all(file.get(), kMaxSeedBytes).value_or("") : "";
  }

  View& view_;
  const Protection& names_;
  std::string carried_;
  std::string ignore_file_;
  std::string signing_key_;
  bool signs_ = false;
  bool signs_with_ssh_ = false;
  int files_ = 0;
};

// gpg needs the public keys, and finds its agent by a name in its own directory.
void lead_to_gpg_agent(View& view) {
  const bool usual = !variable("GNUPGHOME").starts_with('/');
  const std::string top = usual ? user_home() + "/.gnupg" : std::string(variable("GNUPGHOME"));
  const Route keys = trace_links(top + "/pubring.kbx");
  if (!view.trusts(keys)) return;
  const std::string sockets = cat("/run/user/", ::geteuid(), "/gnupg");
  const std::string agent = (usual && ::access(sockets.c_str(), F_OK) == 0 ? sockets : top) + "/S.gpg-agent";
  view.spec.grants.push_back({keys.end});
  view.spec.seeds.push_back({Seed::Kind::symlink, ".gnupg/pubring.kbx", keys.end});
  view.spec.seeds.push_back({Seed::Kind::symlink, ".gnupg/S.gpg-agent", agent});
}

}  // namespace

Result<> add_git_identity(View& view) {
  UserConfig config(view);
  TRY(config.load());
  std::vector<Seed>& seeds = view.spec.seeds;
  seeds.push_back({Seed::Kind::file, ".config/git/config", config.carried_text()});
  seeds.push_back({Seed::Kind::file, std::string(kGitIgnoreSeed), config.ignore_text()});
  // With this file there, `git config --global` writes to it, and not to the one that each run replaces.
  seeds.push_back({Seed::Kind::file_if_missing, ".gitconfig", ""});
  // The socket stays closed, but with its name the attempt is seen and can be explained.
  const std::string_view agent = variable("SSH_AUTH_SOCK");
  if (config.signs_with_ssh() && !agent.empty()) view.set_variable("SSH_AUTH_SOCK", agent);
  if (config.signs_with_gpg()) lead_to_gpg_agent(view);
  return {};
}

}  // namespace beneath::policy

namespace beneath {

std::string global_git_ignore(const Spec& spec) {
  const auto seed = std::ranges::find(spec.seeds, policy::kGitIgnoreSeed, &Seed::path);
  return seed == spec.seeds.end() ? "" : seed->content;
}

}  // namespace beneath
