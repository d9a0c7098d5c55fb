// Commands in the background, as an MCP client meets them.

#include <csignal>

#include "common/base/text.hpp"
#include "tests/mcp/client.hpp"
#include "tests/runtime/support.hpp"

namespace beneath::test {
namespace {

Json start(Client& client, const std::string& command) {
  const Json started = client.call("bash", {{"command", command}, {"background", true}});
  REQUIRE_MESSAGE(started.at("ok") == true, started.dump());
  return started.at("metadata").at("job");
}

Json await_end(Client& client, const Json& id) { return client.call("job", {{"id", id}, {"wait_seconds", 50}}); }

std::string content_of(const Json& result) { return result.at("content"); }

TEST_CASE("a server in the background answers later commands, until it is stopped") {
  in_every_setting([](const Setting& setting) {
    const Scratch scratch(setting);
    scratch.write("ws/server.pl", R"(use IO::Socket; $| = 1;
      my @servers = (IO::Socket::INET->new(LocalAddr => "0.0.0.0", Listen => 1), IO::Socket::UNIX->new(Local => "socket", Listen => 1));
      open my $port, ">", "port" or die; print $port $servers[0]->sockport; close $port;
      for my $server (@servers) { my $client = $server->accept; print "served\n"; print $client "hello\n" }
      sleep 600)");
    Client client(scratch);
    const Json id = start(client, "perl server.pl");
    CHECK(client.bash(R"(until [ -s port ]; do sleep 0.02; done; cat </dev/tcp/127.0.0.1/$(<port)
      perl -MIO::Socket -e 'print IO::Socket::UNIX->new("socket")->getline')") == "hello\nhello\n");

    std::string output;
    CHECK(eventually([&] {
      const Json news = client.call("job", {{"id", id}});
      CHECK(news.at("metadata").at("running") == true);
      output += content_of(news).substr(0, content_of(news).find("beneath: job 1 is running"));
      return output == "served\nserved\n";
    }));
    CHECK(content_of(client.call("job", Json::object())) == "job 1 is running: perl server.pl");

    const Json stopped = client.call("job", {{"id", id}, {"stop", true}});
    CHECK(stopped.at("ok") == true);
    CHECK(content_of(stopped).starts_with("beneath: job 1 was stopped\n"));
    CHECK(contains(client.bash("cat </dev/tcp/127.0.0.1/$(<port)"), "Connection refused"));
  });
}

TEST_CASE("a job's end is told as a command's is, and its output is bounded") {
  const Scratch scratch;
  Client client(scratch, {"--report", scratch.outside + "/report"});
  const Json flood = await_end(client, start(client, "seq 3000000; touch .envrc; exit 3"));
  CHECK(flood.at("code") == "command_failed");
  CHECK(flood.at("metadata").at("exit_code") == 3);
  CHECK(flood.at("metadata").at("output_bytes") > 20'000'000);
  CHECK(content_of(flood).size() <= (64 << 10));
  CHECK(content_of(flood).starts_with("1\n2\n"));
  for (const char* part : {"\n3000000\n", "job 1 has ended with exit code 3", "--unprotect .envrc"}) {
    CHECK(contains(content_of(flood), part));
  }
  CHECK(contains(scratch.read("out/report"), ".envrc"));
  CHECK(content_of(await_end(client, 1)).starts_with("beneath: job 1 has ended"));

  const Json halves = start(client, R"(printf 'a\303'; until [ -e go ]; do sleep 0.02; done; printf '\251')");
  CHECK(eventually([&] { return content_of(client.call("job", {{"id", halves}})).starts_with("a\nbeneath:"); }));
  scratch.write("ws/go", "");
  CHECK(content_of(await_end(client, halves)).starts_with("é\n"));

  CHECK(client.call("job", {{"id", 99}}).at("code") == "not_found");
  CHECK(client.call("job", {{"stop", true}}).at("code") == "invalid_arguments");
}

TEST_CASE("a job is held to the user's time limit and rules, and only so many run") {
  const Scratch scratch;
  scratch.write("home/.config/beneath/config.json",
                R"({"rules":[{"decision":"allow","tool":"bash","target":"sleep *"},{"decision":"deny"}]})");
  Client limited(scratch, {"--timeout", "0.1"});
  CHECK(await_end(limited, start(limited, "sleep 600")).at("code") == "timed_out");

  Client client(scratch);
  CHECK(client.call("bash", {{"command", "touch made"}, {"background", true}}).at("code") == "permission_denied");
  for (int i = 0; i < 16; ++i) start(client, "sleep 600");
  CHECK(client.call("bash", {{"command", "sleep 600"}, {"background", true}}).at("code") == "busy");
  CHECK(client.call("job", {{"id", 2}, {"stop", true}}).at("ok") == true);
  for (int i = 0; i < 50; ++i) CHECK(await_end(client, start(client, "sleep 0")).at("ok") == true);
  CHECK(client.call("job", Json::object()).at("metadata").at("jobs") == 64);
  CHECK(client.call("job", {{"id", 1}}).at("metadata").at("running") == true);
  CHECK(client.call("job", {{"id", 2}}).at("code") == "not_found");

  // A wait holds up no other call, and cancelling it leaves the job alone.
  const int waiting = client.begin("job", {{"id", 1}, {"wait_seconds", 600}});
  CHECK(client.call("job", {{"id", 3}}).at("metadata").at("job") == 3);
  client.send({{"method", "notifications/cancelled"}, {"params", {{"requestId", waiting}}}});
  CHECK(client.call("job", {{"id", 1}}).at("metadata").at("running") == true);
}

TEST_CASE("a call says so if it ends processes that its command left running") {
  in_every_setting([](const Setting& setting) {
    const Scratch scratch(setting);
    Client client(scratch);
    for (const char* command : {"sleep 600 &", "setsid -f sleep 600"}) {
      const Json result = client.call("bash", {{"command", command}});
      CHECK(result.at("ok") == true);
      CHECK(result.at("metadata").value("ended_stragglers", false));
      CHECK(contains(content_of(result), "left running were ended"));
    }
    for (int i = 0; i < 10; ++i) CHECK(client.bash("true | cat; sleep 0 & wait; echo $(echo >file)") == "\n");
  });
}

TEST_CASE("jobs end with the server, however it ends") {
  in_every_setting([](const Setting& setting) {
    for (const int signal : {0, SIGKILL}) {
      const Scratch scratch(setting);
      Client client(scratch);
      start(client, kLingeringCommand);
      REQUIRE(eventually([&] { return scratch.exists("ws/started"); }));
      CHECK_FALSE(lingering_has_ended(scratch));
      if (signal != 0) ::kill(client.server.pid(), signal);
      CHECK(client.server.finish().exit_code == (signal == 0 ? 0 : 128 + signal));
      CHECK((signal == 0 ? lingering_has_ended(scratch) : eventually([&] { return lingering_has_ended(scratch); })));
    }
  });
}

}  // namespace
}  // namespace beneath::test
