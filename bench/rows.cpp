#include "bench/rows.hpp"

#include <netinet/in.h>
#include <sys/socket.h>

#include <algorithm>
#include <thread>

#include "beneath/bundle.hpp"
#include "common/base/file.hpp"
#include "common/base/text.hpp"
#include "launcher/tools/json.hpp"

namespace beneath::bench {
namespace {

// Answers every HTTP request on a loopback port with kBytes.
class Firehose {
 public:
  static constexpr std::size_t kBytes = 1 << 30;

  Firehose() : listener_(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    socklen_t size = sizeof address;
    if (::bind(listener_.get(), generic, size) != 0 || ::listen(listener_.get(), 4) != 0 ||
        ::getsockname(listener_.get(), generic, &size) != 0) {
      checked<void>(fail_errno("listen"));
    }
    endpoint = cat("localhost:", ntohs(address.sin_port));
    thread_ = std::jthread([this] { serve(); });
  }
  ~Firehose() { ::shutdown(listener_.get(), SHUT_RDWR); }

  std::string endpoint;

 private:
  void serve() const {
    std::string block(256 << 10, 'x');
    while (const Fd client{::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)}) {
      bool open = ::read(client.get(), block.data(), block.size()) > 0 &&
                  write_all(client.get(), cat("HTTP/1.1 200 OK\r\nContent-Length: ", kBytes, "\r\n\r\n"));
      for (std::size_t sent = 0; open && sent < kBytes; sent += block.size()) {
        open = write_all(client.get(), block).has_value();
      }
    }
  }

  Fd listener_;
  std::jthread thread_;
};

struct Search {
  std::string name;
  std::string tool;
  std::string arguments;
  Argv ripgrep;  // The pattern follows.
  Argv patterns;
};

class Bench {
 public:
  explicit Bench(const Setup& setup) : setup_(setup) {}

  Pair run_true(const std::string& shape, bool crowded) const {
    const std::string root = crowded ? setup_.cache + "/crowd" : workspace();
    return compare(command(on(shape), confined({"true"}), root), command({}, bubblewrap(root) + Argv{"true"}, root));
  }

  // uid 0 has more to set up than users have, since file modes do not keep it out of /etc.
  Pair run_true_as_user(const std::string& shape) const {
    const std::string root = workspace();
    shell(cat("mkdir ", shell_quote(root), ".home; chown -R 38:38 ", shell_quote(root), "{,.home}"), setup_.scratch);
    const Argv user{"setpriv", "--reuid=38", "--regid=38", "--clear-groups", "env", cat("HOME=", root, ".home")};
    return compare(command(user + on(shape), confined({"true"}), root),
                   command(user, bubblewrap(root) + Argv{"true"}, root));
  }

  Pair bash() const {
    const std::string root = workspace();
    McpServer server(mcp(), root);
    return compare(timed([&] { server.call("bash", R"("command":"echo x")"); }),
                   command({}, bubblewrap(root) + Argv{"bash", "-c", "echo x"}, root));
  }

  // Each server has a copy of its own of one source file. An edit changes a word, and the next changes it back.
  Pair small_call(const std::string& kind) const {
    const std::string root = workspace();
    const std::string text = checked(read_file(AT_FDCWD, setup_.cache + "/small/kernel/bounds.c", 1 << 20));
    shell(cat("printf %s ", shell_quote(text), " | tee ours.c >peer.c"), root);
    McpServer ours(mcp(), root);
    McpServer peer(reference_server(root), root, false);
    const auto trial = [&](McpServer& server, const std::string& tool, const char* file) {
      const std::string path = cat(R"("path":)", json_string(root + file));
      const auto edit = [&](const std::string& from, const std::string& to) {
        return &server == &ours ? cat(R"(,"search_string":")", from, R"(","replace_string":")", to, '"')
                                : cat(R"(,"edits":[{"oldText":")", from, R"(","newText":")", to, R"("}])");
      };
      Argv arguments{path, path};
      if (kind == "write") arguments[0] = arguments[1] += R"(,"content":)" + json_string(text);
      if (kind == "edit") arguments = {path + edit("SPDX-", "XDPS-"), path + edit("XDPS-", "SPDX-")};
      return timed([&server, tool, arguments, turn = 0]() mutable { server.call(tool, arguments[turn++ % 2]); });
    };
    return compare(trial(ours, kind == "edit" ? "filesystem_edit" : cat("filesystem_", kind, "_file"), "/ours.c"),
                   trial(peer, kind == "read" ? "read_text_file" : kind + "_file", "/peer.c"), 5);
  }

  Pair server_start() const {
    const std::string root = workspace();
    const auto trial = [&](const Argv& argv) -> Trial {
      return [=] {
        std::optional<McpServer> server;
        return seconds([&] { server.emplace(argv, root, false); });
      };
    };
    return compare(trial(mcp()), trial(reference_server(root)));
  }

  // The mean over the patterns. Both must find as many results, and all of them.
  Pair search(const Search& search, const std::string& corpus) const {
    const std::string root = cat(setup_.cache, '/', corpus);
    McpServer server(mcp(), root);
    const auto ask = [&](const std::string& pattern) {
      return server.call(search.tool,
                         cat(R"("max_results":100000,"pattern":)", json_string(pattern), search.arguments));
    };
    const auto spawn = [&](const std::string& pattern) {
      return Child(search.ripgrep + Argv{pattern, "."}, root).finish(1);
    };
    Pair mean{};
    for (const std::string& pattern : search.patterns) {
      const std::string answer = ask(pattern);
      const std::size_t found = std::stoul(answer.substr(answer.rfind(R"("matches":)") + 10));
      const std::size_t expected = std::ranges::count(spawn(pattern), '\n');
      if (found != expected)
        throw std::runtime_error(cat(pattern, ": ", found, " results, but ripgrep has ", expected));
      const Pair pair = compare(timed([&] { ask(pattern); }), timed([&] { spawn(pattern); }), 0.8);
      mean.ours += pair.ours / static_cast<double>(search.patterns.size());
      mean.peer += pair.peer / static_cast<double>(search.patterns.size());
    }
    return mean;
  }

  Pair compile() const {
    const std::string root = workspace();
    shell(cat("cp -r ", shell_quote(setup_.top), "/{src/common,include/beneath} ."), root);
    const Argv make{
        "sh", "-c",
        R"sh(make -Bs -j"$(nproc)" CXX=/usr/bin/g++ CXXFLAGS='-std=c++20 -I.' $(ls common/base/*.cpp | sed 's/cpp$/o/'))sh"};
    return compare(command({}, confined(make), root), command({}, make, root), 25);
  }

  // `reset` runs, untimed and unconfined, before each trial.
  Pair on_many_files(const std::string& shape, const std::string& reset, const Argv& job) const {
    const std::string root = setup_.scratch + "/tree";
    if (::access(root.c_str(), F_OK) != 0) {
      shell(cat("git init -q tree; cd tree; tar cf files.tar --exclude=.git --exclude=.gitignore -C ",
                shell_quote(setup_.cache), " medium; tar xf files.tar; git -c gc.auto=0 add medium"),
            setup_.scratch);
    }
    const auto after_reset = [&](const Trial& trial) -> Trial {
      return [=] {
        shell(reset, root);
        return trial();
      };
    };
    return compare(after_reset(command(on(shape), confined(job), root)), after_reset(command({}, job, root)), 6);
  }

  // Against the removal that it takes back.
  Pair undo_removal(const std::string& shape) const {
    const std::string root = workspace();
    shell(cat("cp -r ", shell_quote(setup_.cache), "/medium/* ."), root);
    const Trial remove = command(on(shape), confined({"sh", "-c", "exec rm -rf * 2>&1"}), root);
    const Trial undo = command(on(shape), {built("beneath"), "undo"}, root);
    double removing = 0;
    const Trial both = [&] {
      removing = remove();
      return undo();
    };
    return compare(both, [&] { return removing; }, 6);
  }

  // A run that makes a step, after 10,000 steps and after none.
  Pair long_journal() const {
    const Argv roots{workspace(), workspace()};
    {
      McpServer server(mcp(), roots[0]);
      for (int step = 0; step < (setup_.quick ? 100 : 10'000); ++step)
        server.call("filesystem_create_dir", cat(R"("path":"made/)", step, '"'));
    }
    const Argv job = confined({"sh", "-c", "echo >>file"});
    return compare(command({}, job, roots[0]), command({}, job, roots[1]));
  }

  // The supervisor's peak over a million changes, and over a quarter of that.
  Pair journal_memory() const {
    const auto peak = [&](int changes) {
      const std::string root = workspace();
      shell(cat("cp ", shell_quote(setup_.top), "/tests/undo/trees.py ."), root);
      const std::string job = cat("/usr/bin/python3 trees.py churn ", changes, "; echo; read _");
      Child run(confined({"sh", "-c", "read _; " + job}), root);
      run.ask("");
      const std::string kibibytes =
          shell(cat("awk '/^VmHWM/ { print $2 }' /proc/$(pgrep -P ", run.pid(), ")/status"), "/");
      return std::stod(kibibytes) * 1024;
    };
    const int changes = setup_.quick ? 4000 : 1'000'000;
    return {peak(changes), peak(changes / 4)};
  }

  Pair check() const {
    const std::string root = workspace();
    return compare(command({}, {built("sandbox-check"), root, "file"}, root), command({}, {"/bin/true"}, root));
  }

  Pair rebuild() const {
    const Argv roots{workspace(), workspace()};
    const auto bundle =
        checked(RuntimeBundle::open({.start = roots[0], .helper = built("../libexec/beneath/sandbox-helper")}));
    return compare(timed([&, turn = 0]() mutable { checked(bundle->rebuild_workspace(roots[++turn % 2])); }),
                   command({}, bubblewrap(roots[0]) + Argv{"true"}, roots[0]));
  }

  Pair proxy() const {
    const std::string root = workspace();
    const Firehose server;
    const Argv curl{"curl", "-fsSo", "/dev/null", "http://" + server.endpoint};
    const Argv granted{built("beneath"), "run", "--allow-host", server.endpoint, "--"};
    const Pair pair = compare(command({}, granted + curl + Argv{"--proxytunnel", "--noproxy", ""}, root),
                              command({}, curl + Argv{"--noproxy", "*"}, root), 20);
    return {Firehose::kBytes / pair.ours, Firehose::kBytes / pair.peer};
  }

  // `field` is Pss, which counts a page once however many of the processes map it, or Rss, which counts it for each.
  Pair memory(const std::string& field) const {
    McpServer server(mcp(), workspace());
    server.call("filesystem_read_file", R"("path":"file")");
    server.call("bash", R"("command":"true")");
    std::this_thread::sleep_for(std::chrono::milliseconds(300));
    const std::string kibibytes =
        shell(cat("tree() { cat /proc/$1/smaps_rollup; for p in $(pgrep -P $1); do tree $p; done; }; tree ",
                  server.pid(), " | awk '/^", field, ":/ { sum += $2 } END { print sum }'"),
              "/");
    return {std::stod(kibibytes) * 1024, 10 << 20};
  }

 private:
  Pair compare(const Trial& ours, const Trial& peer, double budget = 2) const {
    return bench::compare(ours, peer, setup_.quick ? 0 : budget, setup_.quick ? 1 : 3);
  }

  std::string built(std::string_view program) const { return cat(setup_.prefix, "/bin/", program); }
  Argv on(const std::string& shape) const { return {built("host-shape"), shape}; }
  Argv confined(const Argv& argv) const { return Argv{built("beneath"), "run", "--"} + argv; }
  Argv mcp() const { return {built("beneath"), "mcp"}; }
  Argv reference_server(const std::string& root) const {
    return {"node", setup_.cache + "/peer/node_modules/@modelcontextprotocol/server-filesystem/dist/index.js", root};
  }
  static Argv bubblewrap(const std::string& root) {
    return {"bwrap",  "--unshare-all", "--ro-bind", "/",    "/",      "--dev", "/dev",
            "--proc", "/proc",         "--tmpfs",   "/tmp", "--bind", root,    root};
  }

  std::string workspace() const {
    const std::string name = random_name(8);
    shell(cat("git init -q ", name, "; echo text >", name, "/file"), setup_.scratch);
    return cat(setup_.scratch, '/', name);
  }

  const Setup& setup_;
};

std::vector<Search> searches() {
  const std::string grep = "filesystem_grep";
  const std::string regex = R"(,"use_regex":true)";
  return {
      {"grep-literal", grep, "", {"rg", "-nF"}, {"PM_RESUME", "copy_from_user_nofault(", "should never happen"}},
      {"grep-regex",
       grep,
       regex,
       {"rg", "-n"},
       {R"(\w+_lock_killable\()", "ERR_SYS|PME_TURN_OFF|LINK_REQ_RST|CFG_BME_EVT", R"(^static .* \w+_oom_\w+\()"}},
      {"grep-no-literal", grep, regex, {"rg", "-n"}, {"[A-Z][a-z]{19}[^a-z]", "[0-9a-f]{48}", R"(\d{40})"}},
      {"grep-automaton", grep, regex, {"rg", "-n"}, {"[A-Z]+[a-z]+[0-9]+[A-Z]+[a-z]+[0-9]+[^A-Za-z0-9]"}},
      {"grep-icase",
       grep,
       R"(,"ignore_case":true)",
       {"rg", "-nFi"},
       {"pm_resume", "Page Table Entry", "deadlock detect"}},
      {"glob", "filesystem_glob", "", {"rg", "--files", "-g"}, {"**/*.py", "**/*sched*.{c,h}", "**/Kbuild"}},
  };
}

}  // namespace

std::vector<Row> all_rows(const Setup& setup) {
  const Bench bench(setup);
  const Argv shapes{"full", "no-userns"};
  std::vector<Row> rows;
  for (const bool crowded : {false, true}) {
    for (const std::string& shape : shapes) {
      rows.push_back({cat("run-", shape, crowded ? "-100k" : ""), "bubblewrap", 0.5,
                      [=] { return bench.run_true(shape, crowded); }});
    }
  }
  for (const std::string& shape : ::geteuid() == 0 ? shapes : Argv{}) {
    rows.push_back({cat("run-", shape, "-user"), "bubblewrap", 0.5, [=] { return bench.run_true_as_user(shape); }});
  }
  rows.push_back({"mcp-bash", "bubblewrap", 0.4, [=] { return bench.bash(); }});
  for (const std::string kind : {"read", "write", "edit"}) {
    rows.push_back({"mcp-" + kind, "server-filesystem", 0.25, [=] { return bench.small_call(kind); }});
  }
  rows.push_back({"mcp-start", "server-filesystem", 0.05, [=] { return bench.server_start(); }});
  for (const auto& [corpus, size] : {std::pair("small", "800"), {"medium", "8k"}, {"large", "80k"}}) {
    for (const Search& search : searches()) {
      rows.push_back({cat(search.name, '-', size), "ripgrep", std::string_view(size) == "800" ? 0.5 : 0.9,
                      [=, tree = corpus] { return bench.search(search, tree); }});
    }
  }
  rows.push_back({"compile", "bare", 1.05, [=] { return bench.compile(); }});
  for (const std::string& shape : shapes) {
    const auto add = [&](const char* name, double target, const char* reset, const Argv& job) {
      rows.push_back({cat(name, '-', shape), "bare", target, [=] { return bench.on_many_files(shape, reset, job); }});
    };
    // These flags are an ordinary user's defaults.
    add("tar", shape == "full" ? 1.5 : 2, "rm -rf medium",
        {"tar", "xf", "files.tar", "--no-same-owner", "--no-same-permissions"});
    add("checkout", 0, "rm -rf medium", {"git", "checkout", "-q", "--", "."});
    add("rm", 2, "rm -rf medium; tar xf files.tar", {"rm", "-rf", "medium"});
    rows.push_back({"undo-rm-" + shape, "the removal", 1, [=] { return bench.undo_removal(shape); }});
  }
  rows.push_back({"undo-10k-steps", "a short journal", 1.1, [=] { return bench.long_journal(); }});
  rows.push_back({"undo-memory", "a quarter as many", 1.25, [=] { return bench.journal_memory(); }, Row::Unit::bytes});
  rows.push_back({"check", "`true`", 3, [=] { return bench.check(); }});
  rows.push_back({"rebuild", "bubblewrap", 1, [=] { return bench.rebuild(); }});
  rows.push_back({"proxy", "direct loopback", 0.5, [=] { return bench.proxy(); }, Row::Unit::bytes_per_second});
  for (const std::string field : {"Pss", "Rss"}) {
    rows.push_back(
        {"memory-" + ascii_lower(field), "the limit", 1, [=] { return bench.memory(field); }, Row::Unit::bytes});
  }
  return rows;
}

}  // namespace beneath::bench
