#include "tests/fuzz/targets.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <stdexcept>

#include "common/base/file.hpp"
#include "common/base/glob.hpp"
#include "common/base/path.hpp"
#include "common/base/text.hpp"
#include "common/git/config.hpp"
#include "common/git/index.hpp"
#include "common/plan/file_request.hpp"
#include "common/plan/outcome.hpp"
#include "common/plan/spec.hpp"
#include "common/protect/config_vetting.hpp"
#include "common/protect/inert_config.hpp"
#include "launcher/workspace/workspace_sandbox.hpp"
#include "proxy/dns.hpp"
#include "proxy/http.hpp"
#include "sandbox-helper/executor/ignore_rules.hpp"
#include "sandbox-helper/executor/line_matcher.hpp"

namespace beneath::fuzz {
namespace {

constexpr auto kNone = std::string_view::npos;

void promise(bool holds, const char* what) {
  if (!holds) throw std::logic_error(what);
}

// The text before and after the first separator.
std::pair<std::string_view, std::string_view> halves(std::string_view input, std::string_view separator = "\n") {
  const std::size_t at = input.find(separator);
  return {input.substr(0, at), at == kNone ? "" : input.substr(at + separator.size())};
}

// Paths are only ever resolved in it, never opened for reading or writing.
struct LinkedTree {
  LinkedTree() {
    const char* base = std::getenv("TMPDIR");
    top = cat(real_path(base != nullptr ? base : "/tmp").value(), "/fuzz-", random_name(8));
    root = top + "/r";
    for (const char* directory : {"/r/a/b", "/r/.git/hooks", "/o"}) {
      promise(make_directories(top + directory, 0700).has_value(), "the tree can be made");
    }
    fd = open_at(AT_FDCWD, root, O_PATH).value();
    open_at(fd.get(), "f", O_WRONLY | O_CREAT, 0600).value();
    for (const auto& [link, target] : std::initializer_list<std::pair<const char*, std::string>>{{"d", "a/b"},
                                                                                                 {"a/u", ".."},
                                                                                                 {"x", "../o"},
                                                                                                 {"l", "l"},
                                                                                                 {"n", "a/new"},
                                                                                                 {"s", "f/"},
                                                                                                 {"A", root + "/a"},
                                                                                                 {"../o/r", "../r"}}) {
      promise(::symlinkat(target.c_str(), fd.get(), link) == 0, "the tree can be made");
    }
  }
  ~LinkedTree() { (void)remove_tree(AT_FDCWD, top); }

  std::string top;
  std::string root;
  Fd fd;
};

void paths(std::string_view input) {
  static const LinkedTree tree;
  static const WorkspaceSandbox sandbox = WorkspaceSandbox::make({.root = tree.root, .protect = {"**/*.p"}}).value();
  const auto [path, destination] = halves(input);
  (void)sandbox.check_move(path, destination);
  for (const Operation operation :
       {Operation::read, Operation::chdir, Operation::write, Operation::make_directory, Operation::remove}) {
    Trace trace;
    const auto checked = sandbox.check(path, operation, &trace);
    if (!checked) continue;
    const std::string absolute = join_path(tree.root, checked->relative());
    promise(is_within(tree.root, absolute) && normalize(absolute) == absolute, "an allowed path is plain and inside");
    const auto ours = open_beneath(tree.fd.get(), checked->relative(), O_PATH | O_NOFOLLOW);
    promise(ours ? checked->kind() != FileKind::missing : ours.error().code == Code::not_found, "it has no links");
    if (!ours) continue;
    const int flags = O_PATH | (operation == Operation::remove ? O_NOFOLLOW : 0);
    const Fd kernels = open_at(tree.fd.get(), std::string(path), flags).value();
    promise(read_link(AT_FDCWD, path_of_fd(kernels.get())).value() == absolute, "the kernel finds the same file");
  }
}

void glob(std::string_view input) {
  const auto [pattern, path] = halves(input);
  for (const auto dialect : {Glob::Dialect::usual, Glob::Dialect::git}) {
    const auto compiled = Glob::compile(pattern, dialect);
    if (!compiled || !compiled->matches(path)) continue;
    promise(path.starts_with(compiled->prefix()) && path.ends_with(compiled->suffix()), "a match has both affixes");
    if (path.find('/') == kNone || normalize(path).substr(1) != path) continue;
    promise(compiled->may_match_below(parent_of(path)), "no directory that holds a match is passed over");
  }
}

void ignore(std::string_view input) {
  const auto [path, text] = halves(input);
  if (path.empty() || normalize(path).substr(1) != path) return;
  for (const bool is_directory : {false, true}) {
    (void)executor::IgnoreRules(text).ignores(path, is_directory);
    promise(executor::IgnoreRules(cat(text, "\n!*\n")).ignores(path, is_directory) == false, "the last rule wins");
  }
}

void git_index(std::string_view input) {
  const auto parts = halves(input, "\n--\n");
  const auto tracked = git::TrackedPaths::parse(parts.first, [&](const std::string& name) -> Result<std::string> {
    promise(name.find('/') == kNone, "a shared index lies beside the index");
    return std::string(parts.second);
  });
  if (tracked && tracked->contains("a/b")) promise(tracked->has_below("a"), "a tracked file's directory is known");
}

void git_config(std::string_view input) {
  const auto [before, after] = halves(input, "\n--\n");
  if (vet_config_change(before, after, [](std::string_view) { return false; }) || before == after) return;
  const auto active = [](std::string_view text) {
    auto entries = git::parse_config(text).value();
    std::erase_if(entries, is_inert);
    return entries;
  };
  promise(active(before) == active(after), "an accepted change leaves the active entries alone");
  const auto entries = git::parse_config(after).value();
  for (const git::ConfigEntry& entry : entries) {
    if (!is_inert(entry)) continue;
    const std::string value = entry.value.value_or("");
    promise(!entry.key.starts_with("include") && !entry.key.starts_with("filter.") &&
                (entry.key != "core.fsmonitor" || value == "false"),
            "no key that names a program is inert");
    if (entry.key.starts_with("remote.") && entry.key.ends_with(".url")) {
      promise(!value.starts_with("ext::") && !value.starts_with('-') && !value.starts_with("ssh://-"),
              "URLs are plain");
    }
  }
}

void regex(std::string_view input) {
  const auto [pattern, text] = halves(input);
  if (text.find('\r') != kNone) return;
  const FileRequest request{.pattern = std::string(pattern), .use_regex = true, .ignore_case = input.size() % 2 == 0};
  auto matcher = executor::LineMatcher::make(request);
  if (!matcher) return;
  RE2::Options options(RE2::Quiet);
  options.set_case_sensitive(!request.ignore_case);
  const RE2 plain(request.pattern, options);
  if (!plain.ok()) return;
  matcher->start(text);
  auto found = matcher->next(0);
  for (std::size_t start = 0, end = 0; start < text.size(); start = end + 1) {
    end = std::min(text.find('\n', start), text.size());
    const bool is_found = found && found->line_start == start;
    promise(is_found == RE2::PartialMatch(std::string(text.substr(start, end - start)), plain),
            "a prefilter loses no line");
    if (is_found) found = matcher->next(end + 1);
  }
}

template <class... Messages>
void decode_each(std::string_view input) {
  const auto round_trip = [&](const auto& message) {
    promise(!message || wire::encode(*message) == input, "a message has one encoding");
  };
  (round_trip(wire::decode<Messages>(input)), ...);
}

void messages(std::string_view input) { decode_each<Spec, Outcome, Host, Plan, FileRequest, FileReply>(input); }

void proxy(std::string_view input) {
  (void)net::parse_chunk_size(input);
  if (const auto query = net::parse_dns_query(input)) {
    promise(input.starts_with(query->head), "an answer repeats only the question");
    promise(net::dns_answer(*query, net::DnsStatus::ok, net::kLoopback4).size() <= 512, "an answer fits in a datagram");
  }
  if (const auto endpoint = net::Endpoint::parse(input)) {
    const auto again = net::Endpoint::parse(endpoint->text());
    promise(again && again->text() == endpoint->text(), "an endpoint's text reads back the same");
  }
  const std::string head = cat(halves(input, "\r\n\r\n").first, "\r\n\r\n");
  (void)net::parse_response(head);
  const auto request = net::parse_request(head);
  if (!request || request->is_tunnel()) return;
  const std::string passed_on = net::forwarded_head(*request, "");
  promise(passed_on.find("\r\n\r\n") == passed_on.size() - 4, "one request never becomes two");
  const auto again = net::parse_request(passed_on);
  promise(again && again->target.text() == request->target.text() && again->path == request->path,
          "what is passed on goes to the same place");
  promise(again->content_length == request->content_length && again->chunked == request->chunked,
          "what is passed on has the same body");
}

constexpr auto kTargets = std::to_array<Target>({{"paths", paths},
                                                 {"glob", glob},
                                                 {"ignore", ignore},
                                                 {"regex", regex},
                                                 {"git-index", git_index},
                                                 {"git-config", git_config},
                                                 {"messages", messages},
                                                 {"proxy", proxy}});

const Target& chosen_target() {
  const char* name = std::getenv("BENEATH_FUZZ_TARGET");
  const auto* found = std::ranges::find(kTargets, name != nullptr ? name : "", &Target::name);
  promise(found != kTargets.end(), "BENEATH_FUZZ_TARGET names a target");
  return *found;
}

}  // namespace

std::span<const Target> targets() { return kTargets; }

}  // namespace beneath::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const beneath::fuzz::Target& target = beneath::fuzz::chosen_target();
  target.run({reinterpret_cast<const char*>(data), size});
  return 0;
}
