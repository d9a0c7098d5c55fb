#include <csignal>
#include <cstdlib>
#include <random>

#include "common/base/text.hpp"
#include "tests/mcp/client.hpp"
#include "tests/runtime/support.hpp"

namespace beneath::test {
namespace {

const Json kHasRoots{{"roots", {{"listChanged", true}}}};

Json modern(Json params = Json::object(), const Json& capabilities = Json::object()) {
  params["_meta"] = {{"io.modelcontextprotocol/protocolVersion", "2026-07-28"},
                     {"io.modelcontextprotocol/clientCapabilities", capabilities}};
  return params;
}

void name_root(Client& client, const Json& request, const std::string& uri) {
  REQUIRE(request.at("method") == "roots/list");
  client.send({{"id", request.at("id")}, {"result", {{"roots", Json::array({{{"uri", uri}}})}}}});
}

int linger(Client& client, const Scratch& scratch) {
  const int id = client.begin("bash", {{"command", kLingeringCommand}});
  REQUIRE(eventually([&] { return scratch.exists("ws/started"); }));
  return id;
}

TEST_CASE("the official clients of both eras") {
  const Scratch scratch;
  Launch launch{{BENEATH_SOURCE_DIR "/tests/mcp/official-clients", program("beneath"), scratch.top}};
  // npm needs the user's own settings to reach its registry.
  for (char** variable = environ; *variable != nullptr; ++variable) launch.env.emplace_back(*variable);
  const Finished done = Process(launch).finish();
  CHECK_EXIT(done, 0);
  CHECK(contains(done.out, "2025-11-25: passed"));
  CHECK(contains(done.out, "2026-07-28: passed"));
  CHECK(contains(done.out, "validated") == (std::getenv("BENEATH_SHARED") != nullptr));
}

TEST_CASE("start-up agrees on a version, and leaves nothing on disk or running") {
  const Scratch scratch;
  Client client(scratch);
  CHECK(client.initialize({}, "2025-06-18").at("protocolVersion") == "2025-06-18");
  CHECK(client.initialize(kHasRoots, "1999-01-01").at("protocolVersion") == "2025-11-25");
  name_root(client, client.receive(), "file://" + scratch.outside);
  client.request("server/discover", modern());
  CHECK(client.receive().at("result").at("supportedVersions").at(0) == "2026-07-28");
  client.request("tools/list", {{"_meta", {{"io.modelcontextprotocol/protocolVersion", "2099-01-01"}}}});
  CHECK(client.receive().at("error").at("code") == -32022);
  client.request("tools/list");
  CHECK(client.receive().at("result").at("tools").size() == 13);
  CHECK(descendants_of(client.server.pid()).empty());
  CHECK_EXIT(client.server.finish(), 0);
  CHECK(scratch.shell("find ../home ../out . -mindepth 1").out.empty());
}

TEST_CASE("bad messages get an error, and the server goes on") {
  const Scratch scratch;
  Client client(scratch);
  const std::string start = R"({"jsonrpc":"2.0","id":5,"method":"tools/call","params":)";
  const std::string huge = cat(R"({"name":"bash","arguments":{"id":9,"command":")", std::string(17 << 20, 'x'), "\"}}");
  struct Case {
    std::string line;
    int code;
    Json id;
  };
  for (const Case& bad : std::vector<Case>{{"{", -32700},
                                           {"\xff\x1b[2J", -32700},
                                           {"[]", -32600},
                                           {R"({"id":5})", -32600, 5},
                                           {R"({"jsonrpc":"2.0","id":{},"method":"ping"})", -32600},
                                           {R"({"jsonrpc":"2.0","id":"a","method":"nothing"})", -32601, "a"},
                                           {start + "7}", -32602, 5},
                                           {start + "{}}", -32602, 5},
                                           {start + R"({"name":"rm"}})", -32602, 5},
                                           {start + R"({"name":"\ud800"}})", -32700, 5},
                                           {start + std::string(100'000, '[') + '}', -32600, 5},
                                           {start + huge + '}', -32600, 5},
                                           {R"({"params":)" + huge + R"(,"jsonrpc":"2.0","id":6})", -32600, 6}}) {
    INFO(printable(bad.line.substr(0, 100)));
    client.server.write(bad.line + "\r\n\n");
    Json answer = client.receive();
    CHECK(answer["error"]["code"] == bad.code);
    CHECK(answer["id"] == bad.id);
  }
  CHECK(client.call("bash", {{"command", 7}}).at("code") == "invalid_arguments");
  CHECK(client.call("bash", {{"command", "true"}, {"root", "/"}}).at("code") == "invalid_arguments");
  scratch.write("ws/\x1b[2J\xff", "");
  CHECK(client.bash("echo *") == "\x1b[2J\xef\xbf\xbd\n");
  CHECK(client.call("filesystem_list_dir", {{"path", "."}}).at("ok") == true);
}

TEST_CASE("a message with no id to be found is answered as the protocol's version asks") {
  in_every_setting([](const Setting& setting) {
    const Scratch scratch(setting);
    for (const std::string version : {"2024-11-05", "2025-06-18", "2025-11-25"}) {
      Client client(scratch);
      client.initialize({}, version);
      for (const char* line : {"{\n", "[]\n", "{}\n"}) {
        client.server.write(line);
        const Json answer = client.receive();
        INFO(version, " ", answer.dump());
        CHECK(answer.at("error").at("code") == (line == std::string_view("{\n") ? -32700 : -32600));
        CHECK((version == "2025-11-25" ? !answer.contains("id") : answer.value("id", Json(0)).is_null()));
      }
    }
  });
}

TEST_CASE("calls follow the root's path when its directory is replaced, and never go to the old one") {
  in_every_setting([](const Setting& setting) {
    const Scratch scratch(setting);
    scratch.init_repository();
    Client client(scratch);
    const auto write = [&](const char* path) {
      return client.call("filesystem_write_file", {{"path", path}, {"content", ""}}).at("code");
    };
    CHECK(write("first") == "ok");
    CHECK_EXIT(scratch.shell("mv $W $W.bak; git init -q $W"), 0);
    CHECK(write("second") == "ok");
    CHECK(client.bash("touch third; ls") == "second\nthird\n");

    // A link in its place must not lead the server to another root.
    CHECK_EXIT(scratch.shell("mv $W $W.later; ln -s $W.bak $W"), 0);
    CHECK(write("fourth") == "invalid_root");
    CHECK(client.call("bash", {{"command", "touch fifth"}}).at("code") == "invalid_root");
    CHECK(scratch.shell("echo $(ls $W.bak) $(ls $W.later)").out == "file first second third\n");
  });
}

TEST_CASE("a search that cannot be stopped is ended with its worker, and the next call gets another") {
  const Scratch scratch;
  std::string line;
  for (std::minstd_rand random(1); line.size() < (8 << 20);) line += random() % 2 == 0 ? "import" : "zzq ";
  scratch.write("ws/bundle.js", line + std::string(1000, ' ') + "zzq1");
  Client client(scratch);
  CHECK(client.call("filesystem_glob", {{"pattern", "*"}}).at("content") == "bundle.js");
  const pid_t worker = descendants_of(client.server.pid()).back();
  client.request("tools/call", {{"name", "filesystem_grep"},
                                {"arguments", {{"pattern", R"(.{0,900}import.{0,900}zzq\d)"}, {"use_regex", true}}},
                                {"_meta", {{"progressToken", 1}}}});
  REQUIRE(client.receive().at("method") == "notifications/progress");
  client.send({{"method", "notifications/cancelled"}, {"params", {{"requestId", 2}}}});
  CHECK(eventually([&] { return !is_running(worker); }));
  client.begin("filesystem_glob", {{"pattern", "*"}});
  Json answer = client.receive();
  while (answer.contains("method")) answer = client.receive();
  CHECK(answer.at("result").at("structuredContent").at("content") == "bundle.js");
}

TEST_CASE("commands overlap, and all that was piped in is answered") {
  const Scratch scratch;
  Client client(scratch);
  for (int i = 0; i < 20; ++i) {
    client.begin("bash", {{"command", cat("touch ", i, "; until [ $(ls | wc -l) = 20 ]; do sleep 0.05; done")}});
  }
  for (int i = 0; i < 20; ++i) CHECK(client.result().at("ok") == true);
  for (int i = 0; i < 50; ++i) client.begin("filesystem_write_file", {{"path", cat("f", i)}, {"content", "x"}});
  const Finished done = client.server.finish();
  CHECK_EXIT(done, 0);
  CHECK(split(done.out, '\n').size() == 50);
  CHECK(scratch.shell("cat f*").out == std::string(50, 'x'));
}

TEST_CASE("nothing outlives the server, however it ends") {
  for (const int signal : {0, SIGTERM, SIGKILL}) {
    const Scratch scratch;
    Client client(scratch);
    linger(client, scratch);
    if (signal != 0) ::kill(client.server.pid(), signal);
    CHECK(client.server.finish().exit_code == (signal == 0 ? 0 : 128 + signal));
    CHECK(eventually([&] { return lingering_has_ended(scratch); }));
  }
  const Scratch scratch;
  const Finished unread = scratch.shell(
      R"(yes '{"jsonrpc":"2.0","id":1,"method":"ping"}' | beneath mcp | head -c 1; exit ${PIPESTATUS[1]})");
  CHECK_EXIT(unread, 0);
}

TEST_CASE("calls wait for the client's roots, and a change waits for calls") {
  const Scratch scratch;
  scratch.mkdir("an other");
  Launch launch = Client::command(scratch);
  launch.directory = scratch.home;
  Client client(launch);
  CHECK(client.call("bash", {{"command", "pwd"}}).at("code") == "invalid_root");
  client.initialize(kHasRoots);
  client.begin("bash", {{"command", "pwd"}});
  name_root(client, client.receive(), "file://" + scratch.root);
  CHECK(client.result().at("content") == scratch.root + '\n');

  const int running = linger(client, scratch);
  client.send({{"method", "notifications/roots/list_changed"}});
  name_root(client, client.receive(), "file://" + scratch.top + "/an%20other");
  client.begin("filesystem_write_file", {{"path", "new"}, {"content", "x"}});
  client.request("ping");
  CHECK(client.receive().at("result").empty());
  CHECK_FALSE(lingering_has_ended(scratch));
  client.send({{"method", "notifications/cancelled"}, {"params", {{"requestId", running}}}});
  CHECK(client.result().at("ok") == true);
  CHECK((scratch.exists("an other/new") && !scratch.exists("ws/new")));

  // A root that will not do must not leave calls acting on the last one.
  client.send({{"method", "notifications/roots/list_changed"}});
  name_root(client, client.receive(), "file:///");
  CHECK(client.call("bash", {{"command", "pwd"}}).at("code") == "invalid_root");
}

TEST_CASE("a root on the command line is not the client's to change") {
  const Scratch scratch;
  Client client(scratch, {"--root", scratch.root});
  client.initialize(kHasRoots);
  client.send({{"method", "notifications/roots/list_changed"}});
  const Json roots{{"roots", Json::array({{{"uri", "file://" + scratch.top}}})}};
  client.send({{"id", "roots-1"}, {"result", roots}});
  CHECK(client.bash("pwd") == scratch.root + '\n');
  client.request("tools/call",
                 modern({{"name", "bash"}, {"arguments", {{"command", "pwd"}}}, {"inputResponses", {{"roots", roots}}}},
                        kHasRoots));
  CHECK(client.result().at("content") == scratch.root + '\n');
}

TEST_CASE("an approval counts once, and only for what was asked") {
  const Scratch scratch;
  scratch.write("home/.config/beneath/config.json", R"({"rules":[{"decision":"ask"}]})");
  Client client(scratch);
  const auto attempt = [&](const std::string& command, const Json& state) {
    client.request("tools/call", modern({{"name", "bash"},
                                         {"arguments", {{"command", command}}},
                                         {"requestState", state},
                                         {"inputResponses", {{"approval", {{"action", "accept"}}}}}},
                                        {{"elicitation", Json::object()}}));
    return client.receive().at("result");
  };
  CHECK(client.call("bash", {{"command", "touch a"}}).at("code") == "approval_required");
  const Json state = attempt("touch b", attempt("touch a", "forged").at("requestState")).at("requestState");
  CHECK(scratch.shell("ls").out.empty());
  CHECK(attempt("touch b", state).at("isError") == false);
  CHECK(attempt("touch b", state).at("resultType") == "input_required");
  CHECK(scratch.shell("ls").out == "b\n");
}

}  // namespace
}  // namespace beneath::test
