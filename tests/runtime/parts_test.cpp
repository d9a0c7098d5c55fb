#include <sys/stat.h>

#include <thread>

#include "common/base/file.hpp"
#include "common/base/text.hpp"
#include "launcher/gateway/approvals.hpp"
#include "launcher/gateway/gateway.hpp"
#include "launcher/runtime/activity.hpp"
#include "launcher/session/store.hpp"
#include "launcher/tools/output_buffer.hpp"
#include "launcher/tools/registry.hpp"
#include "launcher/tools/worker_client.hpp"
#include "tests/support/fixture.hpp"

namespace beneath::test {
namespace {

template <class T>
std::string_view code_of(const Result<T>& result) {
  return name_of(result ? Code::ok : result.error().code);
}

std::string_view checked(const std::string& tool, const std::string& json) {
  const auto arguments = parse_arguments(json);
  return arguments ? code_of(check_arguments(*must(find_tool(tool)), *arguments)) : code_of(arguments);
}

Decision judge(const std::vector<PermissionRule>& rules, std::string_view action, const std::string& target) {
  const auto gateway = must(PermissionGateway::make("/w", rules, list_tools()));
  const auto* rule = gateway.objection(action == "execute" ? "bash" : "filesystem_edit", action, target);
  return rule == nullptr ? Decision::allow : rule->given.decision;
}

HistoryEntry entry(const std::string& content, int days_ago = 0) {
  return {std::time(nullptr) - days_ago * 86400L, "bash", "make\nall", "{}", "ok", content, "{}"};
}

TEST_CASE("arguments are checked against the tool's description") {
  CHECK(list_tools().size() == 13);
  CHECK(code_of(find_tool("rm")) == "unknown_tool");
  CHECK(checked("filesystem_write_file", R"({"path":"a","content":""})") == "ok");
  CHECK(checked("filesystem_read_file", R"({"path":"a","offset":2.0,"limit":null})") == "ok");
  CHECK(checked("filesystem_read_file", "\xef\xbb\xbf{\"path\":\"a\"}\r\n") == "ok");
  CHECK(checked("bash", R"({"command":"true","timeout_seconds":0.5})") == "ok");
  for (const auto& [tool, json] :
       std::vector<std::pair<std::string, std::string>>{{"filesystem_write_file", R"({"path":"a"})"},
                                                        {"filesystem_write_file", R"({"path":"a","content":null})"},
                                                        {"filesystem_write_file", R"({"path":"a","content":["x"]})"},
                                                        {"filesystem_edit", R"({"path":"a","search_string":"x"})"},
                                                        {"filesystem_read_file", R"({"path":"a","ofset":2})"},
                                                        {"filesystem_read_file", R"({"path":"a","offset":0})"},
                                                        {"filesystem_read_file", R"({"path":"a","offset":1.5})"},
                                                        {"filesystem_read_file", R"({"path":7})"},
                                                        {"filesystem_remove_dir", R"({"path":"a","force":"false"})"},
                                                        {"bash", R"({"command":"true","timeout_seconds":-1})"},
                                                        {"bash", R"({"command":"true","timeout_seconds":1e999})"},
                                                        {"bash", "{\"command\":\"\xff\"}"},
                                                        {"bash", R"(["true"])"},
                                                        {"bash", ""}}) {
    INFO(tool, " ", json);
    CHECK(checked(tool, json) == "invalid_arguments");
  }
}

TEST_CASE("JSON past the limits is refused, and brackets in strings do not count") {
  CHECK(checked("bash", std::string(1'000'000, '[')) == "too_large");
  CHECK(checked("bash", cat(R"({"command":")", std::string(kMaxJsonBytes, 'x'), "\"}")) == "too_large");
  CHECK(checked("bash", cat(R"({"command":"\")", std::string(100, '['), "\"}")) == "ok");
}

TEST_CASE("a result is one line of valid JSON whatever its bytes") {
  CHECK(to_json({Code::not_found, "a\n\x1b\xff", {{"n", 1}}}) ==
        "{\"ok\":false,\"code\":\"not_found\",\"content\":\"a\\n\\u001b\xef\xbf\xbd\",\"metadata\":{\"n\":1}}");
}

TEST_CASE("long output keeps its head and its tail, and is cut between characters") {
  for (const std::size_t repeats : {100, 21'845, 21'846, 50'000, 400'000}) {
    for (const std::string_view unit : {"€", "\xff"}) {
      OutputBuffer buffer;
      buffer.add("start");
      for (std::size_t i = 0; i < repeats; ++i) buffer.add(unit);
      buffer.add("end");
      auto [text, truncated] = buffer.text(kMaxContentBytes);
      CHECK(truncated == (repeats * 3 + 8 > kMaxContentBytes));
      CHECK(text.size() <= kMaxContentBytes);
      CHECK((text.starts_with("start") && text.ends_with("end")));
      CHECK(contains(text, "\xef\xbf\xbd") == (unit == "\xff"));
      CHECK_FALSE(make_valid_utf8(text));
    }
  }
}

TEST_CASE("the first rule that matches a path decides") {
  const std::vector<PermissionRule> rules{{Decision::allow, "", "", "keys/public"},
                                          {Decision::deny, "", "", "./keys/"},
                                          {Decision::ask, "filesystem_*", "write", "**/*.lock"},
                                          {Decision::deny, "", "read", "/w/notes/**"}};
  CHECK(judge({}, "write", "a") == Decision::allow);
  CHECK(judge(rules, "read", "keys/public") == Decision::allow);
  CHECK(judge(rules, "read", "keys") == Decision::deny);
  CHECK(judge(rules, "read", "keys/a/b") == Decision::deny);
  CHECK(judge(rules, "read", "keys2") == Decision::allow);
  CHECK(judge(rules, "write", "a/b.lock") == Decision::ask);
  CHECK(judge(rules, "read", "a/b.lock") == Decision::allow);
  CHECK(judge(rules, "read", "notes/a") == Decision::deny);
  CHECK(judge(rules, "write", "notes/a") == Decision::allow);
}

TEST_CASE("an allow covers one plain command, and a deny any part of one") {
  const std::vector<PermissionRule> listed{{Decision::allow, "bash", "", "git status"},
                                           {Decision::allow, "bash", "", "ls *"},
                                           {Decision::allow, "bash", "", "make && make test"},
                                           {Decision::ask, "bash"}};
  for (const std::string command : {"git status", " git  status\n", "ls", "ls -l src", "make && make test"}) {
    INFO(command);
    CHECK(judge(listed, "execute", command) == Decision::allow);
  }
  for (const std::string command :
       {"git status\nrm x", "git\nstatus", "git status -s", "lsof", "ls x\nrm x", "ls ; rm x", "ls & rm x", "ls | sh",
        "ls `rm x`", "ls $(rm x)", "ls >x", "ls <(rm x)"}) {
    INFO(command);
    CHECK(judge(listed, "execute", command) == Decision::ask);
  }
  const std::vector<PermissionRule> barred{{Decision::deny, "bash", "", "git push"}};
  for (const std::string command : {"git push", "git\tpush -f", "make && git push", "x\ngit push", "echo $(git push)",
                                    "if true; then git push; fi"}) {
    INFO(command);
    CHECK(judge(barred, "execute", command) == Decision::deny);
  }
  CHECK(judge(barred, "execute", "git pull") == Decision::allow);
}

TEST_CASE("a rule that could never match is an error") {
  for (const PermissionRule& rule : std::vector<PermissionRule>{{Decision::deny, "Bash"},
                                                                {Decision::deny, "bash", "write"},
                                                                {Decision::deny, "", "read", "~/x"},
                                                                {Decision::deny, "", "read", "{a"}}) {
    CHECK(code_of(PermissionGateway::make("/w", {rule}, list_tools())) == "invalid_config");
  }
}

TEST_CASE("an answer is remembered for its session and target, and never beats a deny") {
  Approvals approvals;
  const Question question{"bash", "execute", "make", "/w", "rule 1"};
  CallOptions options{.session = "one"};
  CHECK(code_of(approvals.settle(Decision::ask, question, options)) == "approval_required");
  for (const auto& [answer, code] : {std::pair(Answer::deny, "permission_denied"), std::pair(Answer::allow_once, "ok"),
                                     std::pair(Answer::deny, "permission_denied"),
                                     std::pair(Answer::allow_for_session, "ok"), std::pair(Answer::deny, "ok")}) {
    options.ask = [given = answer](const Question&) { return given; };
    CHECK(code_of(approvals.settle(Decision::ask, question, options)) == code);
  }
  CHECK(code_of(approvals.settle(Decision::ask, question, {.session = "two"})) == "approval_required");
  CHECK(code_of(approvals.settle(Decision::ask, {"bash", "execute", "rm"}, options)) == "permission_denied");
  const auto denied = approvals.settle(Decision::deny, question, options);
  REQUIRE(code_of(denied) == "permission_denied");
  CHECK(denied.error().context ==
        std::map<std::string, std::string>{
            {"tool", "bash"}, {"operation", "execute"}, {"target", "make"}, {"root", "/w"}, {"rule", "rule 1"}});
}

TEST_CASE("a rebuild excludes calls, compactions and other rebuilds, and nothing else does") {
  using enum Activity::Kind;
  Activity activity;
  for (const auto first : {call, compaction, rebuild}) {
    const auto ticket = must(activity.begin(first));
    for (const auto second : {call, compaction, rebuild}) {
      CHECK(code_of(activity.begin(second)) == (first == rebuild || second == rebuild ? "busy" : "ok"));
    }
  }
  activity.retire();
  CHECK(code_of(activity.begin(call)) == "invalid_root");
}

TEST_CASE("a store is private, and comes into being only with its first entry") {
  const Scratch scratch;
  const std::string directory = scratch.home + "/state";
  std::string id;
  {
    SessionStore store(directory);
    id = store.new_draft("", "src");
    must(store.set_workdir(id, "docs"));
    CHECK(must(store.list()).empty());
    CHECK(must(store.load(id, 10)).info.workdir == "docs");
    CHECK(code_of(store.load("other", 10)) == "not_found");
    CHECK_FALSE(scratch.exists(directory));
    must(store.append(id, entry(std::string("a\0\xff", 3))));
    must(store.append(id, entry("b")));
  }
  const std::string listing = "cd ../home/state && stat -c '%n %a' . *";
  const std::string files = scratch.shell(listing).out;
  CHECK(files == ". 700\nsessions.db 600\nsessions.db-shm 600\nsessions.db-wal 600\n");

  SessionStore store(directory);
  const Session session = must(store.load(id, 10));
  CHECK(session.info.title == "make");
  CHECK(session.info.workdir == "docs");
  REQUIRE(session.history.size() == 2);
  CHECK(session.history[0].content == std::string("a\0\xff", 3));
  CHECK(must(store.load(id, 1)).history.at(0).content == "b");
  CHECK(scratch.shell(listing).out == files);
}

TEST_CASE("compaction folds old entries and leaves the latest, and other sessions") {
  const Scratch scratch;
  SessionStore store(scratch.home);
  const std::string id = store.new_draft("", ".");
  const std::string other = store.new_draft("", ".");
  const std::string output = "first line\n" + std::string(5000, 'x');
  must(store.append(other, entry(output)));
  for (int i = 0; i < 100; ++i) must(store.append(id, entry(output)));
  const Compaction done = must(store.compact(id, 3));
  CHECK(done.entries == 97);
  CHECK(done.bytes_saved > 97 * 4900);
  const auto history = must(store.load(id, 1000)).history;
  REQUIRE(history.size() == 100);
  CHECK(history[96].content == "first line [5011 bytes in all]");
  CHECK(history[97].content == output);
  CHECK(must(store.load(other, 1)).history.at(0).content == output);
  CHECK(must(store.compact(id, 3)).entries == 0);
}

TEST_CASE("a session goes after 90 days without a call, when a new one is stored") {
  const Scratch scratch;
  SessionStore store(scratch.home);
  const auto session = [&](int days_ago) {
    std::string id = store.new_draft("", ".");
    must(store.append(id, entry("x", days_ago)));
    return id;
  };
  const std::string used = session(200);
  must(store.append(used, entry("x", 89)));
  const std::string unused = session(91);
  CHECK(must(store.list()).size() == 2);
  session(0);
  CHECK(must(store.info(used)).calls == 2);
  CHECK(code_of(store.info(unused)) == "not_found");
}

TEST_CASE("connections that create a store at once, and write to one session at once, lose nothing") {
  const Scratch scratch;
  const auto together = [&](const std::function<void(SessionStore&)>& body) {
    std::vector<std::jthread> writers(4);
    for (auto& writer : writers) {
      writer = std::jthread([&] {
        SessionStore store(scratch.home);
        body(store);
      });
    }
  };
  together([](SessionStore& store) { CHECK(code_of(store.append(store.new_draft("", "."), entry("x"))) == "ok"); });
  SessionStore reader(scratch.home);
  const auto sessions = must(reader.list());
  REQUIRE(sessions.size() == 4);
  together([&](SessionStore& store) {
    for (int i = 0; i < 50; ++i) CHECK(code_of(store.append(sessions[0].id, entry("x"))) == "ok");
  });
  CHECK(must(reader.info(sessions[0].id)).calls == 201);
}

TEST_CASE("a store from a newer version, or a damaged one, is refused and left alone") {
  const Scratch scratch;
  scratch.write("home/sessions.db", "");
  must(must(Database::open(scratch.home + "/sessions.db"))->run("PRAGMA user_version = 2"));
  scratch.write("out/sessions.db", std::string(4096, 'x'));
  for (const auto& [directory, cause] :
       {std::pair(scratch.home, "newer"), std::pair(scratch.outside, "move it aside")}) {
    const std::string before = scratch.read(directory + "/sessions.db");
    SessionStore store(directory);
    CHECK(contains(store.list().error().message, cause));
    CHECK(contains(store.append(store.new_draft("", "."), entry("x")).error().message, cause));
    CHECK(scratch.read(directory + "/sessions.db") == before);
  }
}

TEST_CASE("a worker that speaks out of turn or goes away fails the call, and is not used again") {
  const std::vector<std::string> replies{"garbage", wire::encode(FileReply{.id = 99}),
                                         wire::encode(FileReply{1, Code::ok, std::string(kMaxContentBytes + 1, 'x')}),
                                         ""};
  for (const std::string& reply : replies) {
    auto ends = must(Channel::make_pair());
    WorkerClient client(std::move(ends.first));
    const std::jthread worker([&reply, channel = std::move(ends.second)] {
      if (channel.receive<FileRequest>() && !reply.empty()) (void)channel.send_bytes(reply);
    });
    FileRequest request;
    CHECK(code_of(client.call(request, -1, {}, std::nullopt)) == "helper_failed");
    CHECK_FALSE(must(client.call(request, -1, {}, std::nullopt)).has_value());
  }
}

TEST_CASE("replies find their callers in any order, and a late call is told to stop") {
  auto ends = must(Channel::make_pair());
  WorkerClient client(std::move(ends.first));
  const Channel& worker = ends.second;
  std::vector<std::jthread> callers;
  std::vector<FileRequest> requests;
  for (int i = 0; i < 8; ++i) {
    callers.emplace_back([&, i] {
      FileRequest request{.path = cat(i)};
      CHECK(must(client.call(request, -1, {}, std::nullopt))->content == cat(i));
    });
    requests.insert(requests.begin(), must(worker.receive<FileRequest>()));
  }
  for (const FileRequest& request : requests) must(worker.send(FileReply{request.id, Code::ok, request.path}));
  callers.clear();

  callers.emplace_back([&] {
    FileRequest request;
    CHECK(code_of(client.call(request, -1, {}, std::chrono::milliseconds(1))) == "timed_out");
  });
  const std::uint64_t id = must(worker.receive<FileRequest>()).id;
  CHECK(must(worker.receive<FileRequest>()).op == FileOp::cancel);
  must(worker.send(FileReply{id, Code::cancelled}));
}

}  // namespace
}  // namespace beneath::test
