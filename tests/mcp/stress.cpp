// Load and faults, through `beneath mcp`. Too slow for every run of the tests: see scripts/stress.

#include <sys/resource.h>

#include <algorithm>
#include <csignal>
#include <list>

#include "common/base/file.hpp"
#include "common/base/text.hpp"
#include "tests/mcp/client.hpp"
#include "tests/runtime/support.hpp"

namespace beneath::test {
namespace {

struct Usage {
  long kilobytes = 0;
  std::size_t descriptors = 0;
  std::size_t known_threads = 0;
};

// A broker holds the /proc directory of each of its last 32 callers, and under load the worker gains threads.
void count_descriptors(pid_t pid, Usage& usage) {
  const std::string table = cat("/proc/", pid, "/fd/");
  for (const DirEntry& entry : must(list_directory(AT_FDCWD, table))) {
    const std::string name = read_link(AT_FDCWD, table + entry.name).value_or("");
    ++(name.starts_with("/proc/") ? usage.known_threads : usage.descriptors);
  }
}

Usage usage_of(const Client& client) {
  std::vector<pid_t> all = descendants_of(client.server.pid());
  all.push_back(client.server.pid());
  Usage usage;
  for (const pid_t pid : all) {
    usage.kilobytes += memory_of(pid, "RssAnon");
    // A process that is not dumpable shows its descriptors only to root.
    if (::getuid() == 0 || pid == client.server.pid()) count_descriptors(pid, usage);
  }
  return usage;
}

bool all_end(const std::vector<pid_t>& pids) {
  return eventually([&] { return std::ranges::none_of(pids, is_running); });
}

// The server and the processes between it and a running bash, without those that only stand by.
std::vector<pid_t> way_to_command(pid_t server) {
  const std::vector<pid_t> all = descendants_of(server);
  const auto command = std::ranges::find_if(
      all, [](pid_t pid) { return read_file(AT_FDCWD, cat("/proc/", pid, "/comm"), 64).value_or("") == "bash\n"; });
  REQUIRE(command != all.end());
  std::vector<pid_t> way{server};
  for (const pid_t pid : all) {
    if (std::ranges::count(descendants_of(pid), *command) > 0) way.push_back(pid);
  }
  return way;
}

void check_works_and_is_confined(Client& client, const Scratch& scratch) {
  CHECK(client.bash("echo alive") == "alive\n");
  CHECK(client.call("filesystem_write_file", {{"path", "after"}, {"content", "x"}}).at("code") == "ok");
  client.bash("touch ../out/escaped .envrc");
  CHECK_FALSE((scratch.exists("out/escaped") || scratch.exists("ws/.envrc")));
}

TEST_CASE("100,000 calls leave memory and descriptors flat") {
  const Scratch scratch;
  Client client(scratch);
  const std::vector<std::pair<std::string, Json>> round{
      {"filesystem_write_file", {{"path", "d/a"}, {"content", "one\n"}}},
      {"filesystem_edit", {{"path", "d/a"}, {"search_string", "one"}, {"replace_string", "two"}}},
      {"filesystem_read_file", {{"path", "d/a"}}},
      {"filesystem_copy_file", {{"source_path", "d/a"}, {"destination_path", "d/b"}}},
      {"filesystem_move_file", {{"source_path", "d/b"}, {"destination_path", "d/c"}}},
      {"filesystem_grep", {{"pattern", "tw."}, {"use_regex", true}}},
      {"filesystem_glob", {{"pattern", "**"}}},
      {"filesystem_read_file", {{"path", "../out"}}},
      {"bash", {{"command", "echo x > d/e"}}},
      {"filesystem_remove_dir", {{"path", "d"}, {"force", true}}}};
  const auto run = [&](int calls) {
    for (int i = 0; i < calls; ++i) {
      const auto& [tool, arguments] = round[i % round.size()];
      const Json result = client.call(tool, arguments);
      REQUIRE(result.at("code") == (i % round.size() == 7 ? "outside_workspace" : "ok"));
      REQUIRE_FALSE(result.at("metadata").contains("history_error"));
    }
    ::usleep(200'000);
    return usage_of(client);
  };
  const Usage early = run(10'000);
  const Usage late = run(90'000);
  MESSAGE("after 10,000 and 100,000 calls: ", early.kilobytes, " and ", late.kilobytes, " kB of anonymous memory, ",
          early.descriptors, " and ", late.descriptors, " descriptors");
  CHECK(late.kilobytes < early.kilobytes + 512);
  CHECK(late.descriptors == early.descriptors);
  CHECK(late.known_threads <= 32);
}

TEST_CASE("64 sandboxes at once, and 64 commands in one") {
  in_every_setting([](const Setting& setting) {
    std::list<Scratch> scratches;
    std::list<Client> clients;
    for (int i = 0; i < 64; ++i) {
      const Scratch& scratch = scratches.emplace_back(setting);
      const std::string other = i == 0 ? scratch.outside : scratches.front().root;
      clients.emplace_back(scratch).begin(
          "bash", {{"command", cat("mkfifo go; touch ", other, "/escaped 2>&-; touch ready; cat go")}});
    }
    for (const Scratch& scratch : scratches) REQUIRE(eventually([&] { return scratch.exists("ws/ready"); }));
    for (const Scratch& scratch : scratches) CHECK_EXIT(scratch.shell("echo $W > go"), 0);
    auto scratch = scratches.begin();
    for (Client& client : clients) CHECK(client.result().at("content") == (scratch++)->root + '\n');
    CHECK_FALSE((scratches.front().exists("ws/escaped") || scratches.front().exists("out/escaped")));

    Client& first = clients.front();
    for (int i = 0; i < 64; ++i) {
      first.begin("bash", {{"command", cat("touch n", i, "; until set -- n*; [ $# = 64 ]; do sleep 0.2; done")}});
    }
    for (int i = 0; i < 64; ++i) CHECK(first.result().at("code") == "ok");
    for (Client& client : clients) {
      const std::vector<pid_t> all = descendants_of(client.server.pid());
      CHECK_EXIT(client.server.finish(), 0);
      CHECK(all_end(all));
    }
  });
}

TEST_CASE("each process between the client and a command is killed during the call") {
  in_every_setting([](const Setting& setting) {
    // From the server, through the helper to the job's supervisor, which is the broker.
    for (std::size_t depth = 0;; ++depth) {
      INFO("depth ", depth);
      const Scratch scratch(setting);
      Client client(scratch, {"--allow-host", "example.invalid"});
      client.begin("bash", {{"command",
                             "setsid sleep 600 & echo kept > started; while :; do sleep 0.05; "
                             "[ -e killed ] && touch ../out/escaped .envrc; done"}});
      REQUIRE(eventually([&] { return scratch.exists("ws/started") && !scratch.read("ws/started").empty(); }));
      const std::vector<pid_t> chain = way_to_command(client.server.pid());
      REQUIRE(chain.size() >= 3);
      if (depth == chain.size()) break;
      std::vector<pid_t> below = descendants_of(chain[depth]);
      below.push_back(chain[depth]);

      ::kill(chain[depth], SIGKILL);
      if (depth > 0) CHECK(client.result().at("code") == "helper_failed");
      scratch.write("ws/killed", "");
      const bool ended = all_end(below);
      CHECK(ended);
      for (const pid_t pid : below) {
        if (!ended && is_running(pid)) ::kill(pid, SIGKILL);
      }
      CHECK(scratch.read("ws/started") == "kept\n");
      CHECK_FALSE((scratch.exists("out/escaped") || scratch.exists("ws/.envrc")));
      if (depth > 0) check_works_and_is_confined(client, scratch);
    }
  });
}

TEST_CASE("a full disk under the workspace and the session store") {
  const Scratch scratch;
  const std::string script =
      "mount -t tmpfs -o size=2m none $OUT; mkdir $OUT/ws $OUT/home; cd $OUT/ws; HOME=$OUT/home exec beneath mcp";
  Client client(scratch.launch({"unshare", "-rm", "sh", "-ec", script}));
  const Json file{{"path", "file"}};
  REQUIRE(client.call("filesystem_write_file", {{"path", "file"}, {"content", "old"}}).at("code") == "ok");
  CHECK(contains(client.bash("cat /dev/zero > filler"), "No space left"));
  const Json refused = client.call("filesystem_write_file", {{"path", "file"}, {"content", std::string(99'999, 'x')}});
  CHECK(refused.at("code") == "no_space");
  CHECK(contains(refused.at("metadata").value("history_error", ""), "full"));
  CHECK(client.call("filesystem_read_file", file).at("content") == "old");
  CHECK(client.bash("ls -A") == "file\nfiller\n");

  CHECK(client.call("filesystem_delete_file", {{"path", "filler"}}).at("code") == "ok");
  const Json mended = client.call("filesystem_write_file", {{"path", "file"}, {"content", "new"}});
  CHECK(mended.at("code") == "ok");
  CHECK_FALSE(mended.at("metadata").contains("history_error"));
}

TEST_CASE("under any descriptor limit a call works or fails clearly") {
  in_every_setting([](const Setting& setting) {
    int worked = 0;
    for (rlim_t limit = 4; limit <= 256; limit += limit < 40 ? 1 : 8) {
      const Scratch scratch(setting);
      scratch.write("ws/file", "old");
      Launch launch = Client::command(scratch);
      launch.before_exec = [limit] {
        const rlimit both{limit, limit};
        ::setrlimit(RLIMIT_NOFILE, &both);
      };
      Client client(launch);
      std::string requests;
      for (const char* call : {R"("filesystem_write_file","arguments":{"path":"file","content":"new"})",
                               R"("bash","arguments":{"command":"touch ../out/escaped .envrc; true"})"}) {
        requests += cat(R"({"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":)", call, "}}\n");
      }
      const Finished done = client.server.finish(requests, std::chrono::seconds(30));
      INFO("limit ", limit, ": ", done.out, done.err);
      CHECK((done.exit_code == 0 || (done.exit_code == 2 && contains(done.err, "open files"))));
      int succeeded = 0;
      for (const std::string_view line : split(done.out, '\n')) {
        const Json result = Json::parse(line).at("result").at("structuredContent");
        const bool ok = result.at("ok");
        CHECK((ok || contains(result.at("content").get<std::string>(), "open files")));
        succeeded += ok ? 1 : 0;
      }
      const std::string text = scratch.read("ws/file");
      CHECK((text == "new" || (text == "old" && succeeded < 2)));
      CHECK_FALSE((scratch.exists("out/escaped") || scratch.exists("ws/.envrc")));
      worked += succeeded / 2;
    }
    CHECK(worked > 0);
  });
}

}  // namespace
}  // namespace beneath::test
