// The proxy's process: when it runs, what it can do, and how it ends.
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <csignal>

#include "common/base/file.hpp"
#include "proxy/confine.hpp"
#include "tests/net/private_network.hpp"
#include "tests/net/runs.hpp"
#include "tests/runtime/support.hpp"

using namespace beneath;
using namespace beneath::test;

namespace {

std::string from_proc(pid_t pid, const char* name) {
  return read_file(AT_FDCWD, cat("/proc/", pid, '/', name), 1 << 20).value_or("");
}

std::vector<pid_t> proxies_of(pid_t launcher) {
  std::vector<pid_t> found = descendants_of(launcher);
  std::erase_if(found, [](pid_t pid) { return from_proc(pid, "comm") != "beneath-proxy\n"; });
  return found;
}

int filter_count(pid_t pid) {
  const std::string status = from_proc(pid, "status");
  return std::stoi(status.substr(status.find("Seccomp_filters:") + 16));
}

// A shell that runs each line that it is sent, under `beneath run` or as a call of the console's Runtime.
Launch shell_with(const Scratch& scratch, const std::string& door, const std::string& host) {
  if (door == "run") return confined(scratch, {"--allow-host", host}, "exec sh");
  return scratch.launch({"beneath", "console", "--allow-host", host});
}

void fetch(Process& shell, const Listener& server) {
  shell.write(cat("curl -sS http://localhost:", server.port, '\n'));
  serve_one(server);
  REQUIRE(shell.read_line() == "served");
}

// The errno value of `act` in a child, or 0.
int error_of(const std::function<long()>& act, bool as_proxy) {
  const pid_t child = ::fork();
  if (child == 0) ::_exit(as_proxy && !net::confine_proxy(true) ? 255 : act() < 0 ? errno : 0);
  int status = 0;
  ::waitpid(child, &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

}  // namespace

TEST_CASE("the proxy starts with the first connection, confined, and ends with its launcher") {
  in_every_setting([](const Setting& setting) {
    for (const std::string door : {"run", "console"}) {
      INFO(door);
      const Scratch scratch(setting);
      const Listener server;
      Launch launch = shell_with(scratch, door, cat("localhost:", server.port));
      launch.env.emplace_back("API_KEY=decoy");
      Process shell(launch);
      shell.write("echo up\n");
      REQUIRE(shell.read_line() == "up");
      CHECK(proxies_of(shell.pid()).empty());

      fetch(shell, server);
      fetch(shell, server);
      const std::vector<pid_t> proxies = proxies_of(shell.pid());
      REQUIRE(proxies.size() == 1);
      const std::string status = from_proc(proxies[0], "status");
      for (const char* line : {"CapPrm:\t0000000000000000", "CapEff:\t0000000000000000", "NoNewPrivs:\t1"}) {
        CHECK_MESSAGE(contains(status, line), line);
      }
      CHECK(filter_count(proxies[0]) == filter_count(shell.pid()) + 1);
      CHECK(contains(from_proc(shell.pid(), "environ"), "decoy"));
      CHECK(from_proc(proxies[0], "environ").empty());
      CHECK_EXIT(shell.finish(), 0);
      CHECK(from_proc(proxies[0], "comm").empty());
    }
  });
}

TEST_CASE("the proxy dies with a launcher that is killed, even if it is stopped") {
  const Scratch scratch;
  const Listener server;
  Process shell(shell_with(scratch, "run", cat("localhost:", server.port)));
  fetch(shell, server);
  const pid_t proxy = proxies_of(shell.pid()).at(0);
  ::kill(proxy, SIGSTOP);
  ::kill(shell.pid(), SIGKILL);
  CHECK(eventually([&] { return !is_running(proxy); }));
}

TEST_CASE("when the proxy dies its connections break, and the next one starts another") {
  in_every_setting([](const Setting& setting) {
    const Scratch scratch(setting);
    const Listener server;
    Process shell(shell_with(scratch, "run", cat("localhost:", server.port)));
    shell.write(cat("curl -s http://localhost:", server.port, "; echo $?\n"));
    const Peer waiting = server.accept();
    waiting.read_head();
    const pid_t first = proxies_of(shell.pid()).at(0);
    ::kill(first, SIGKILL);
    CHECK(shell.read_line() == "52");  // curl's code for an empty reply.
    CHECK(eventually([&] { return proxies_of(shell.pid()).empty(); }));
    fetch(shell, server);
    CHECK(proxies_of(shell.pid()).at(0) != first);
  });
}

TEST_CASE("a confined proxy can look names up and dial, and nothing else") {
  const Scratch scratch;
  scratch.write("out/decoy", "secret");
  const std::string decoy = scratch.outside + "/decoy";
  const auto refused = [](int error, const std::function<long()>& act) {
    return error_of(act, false) == 0 && error_of(act, true) == error;
  };
  CHECK(refused(EACCES, [&] { return ::open(decoy.c_str(), O_RDONLY); }));
  CHECK(refused(EACCES, [&] { return ::open("/etc/passwd", O_RDONLY); }));
  CHECK(refused(EACCES, [&] { return ::open("/etc", O_RDONLY); }));
  CHECK(refused(ENOSYS, [&] { return ::open(decoy.c_str(), O_WRONLY); }));
  CHECK(refused(ENOSYS, [&] { return ::chmod(decoy.c_str(), 0600); }));
  CHECK(refused(ENOSYS, [&] { return ::execl("/bin/true", "true", nullptr); }));
  CHECK(refused(ENOSYS, [&] { return ::fork(); }));
  CHECK(refused(ENOSYS, [test = ::getpid()] { return ::kill(test, 0); }));
  CHECK(refused(ENOSYS, [&] { return ::socket(AF_UNIX, SOCK_STREAM, 0); }));
  CHECK(error_of([] { return ::open("/etc/hosts", O_RDONLY); }, true) == 0);
  CHECK(error_of([] { return ::socket(AF_INET, SOCK_STREAM, 0); }, true) == 0);
}

TEST_CASE("a proxy that is missing or cannot start is named, and nothing gets through") {
  const Scratch scratch;
  const Listener server;
  scratch.mkdir("out/bin");
  scratch.mkdir("out/libexec/beneath");
  CHECK_EXIT(scratch.shell(cat("cp ", program("beneath"), " $OUT/bin && cp ", program("sandbox-helper"),
                               " $OUT/libexec/beneath")),
             0);
  const std::string host = cat("localhost:", server.port);
  const std::string script =
      cat("$OUT/bin/beneath run --allow-host ", host, " -- sh -c 'curl -s ", host, " || exit 1'");
  const Finished missing = scratch.shell(script);
  CHECK_EXIT(missing, 125);
  CHECK(contains(missing.err, "cannot find beneath-proxy"));

  scratch.write("out/libexec/beneath/beneath-proxy", "not a program", 0755);
  check_blocked(scratch.shell(script), server, "beneath-proxy: Exec format error");
  scratch.write("out/libexec/beneath/beneath-proxy", "#!/bin/sh\n", 0755);
  check_blocked(scratch.shell(script), server, "beneath-proxy (it ended at once)");
}

TEST_CASE("what the proxy could not work with stops the start") {
  const Scratch scratch;
  const Finished unusable = scratch.shell("ALL_PROXY=socks4://127.0.0.1:1 beneath run --allow-host far.test -- true");
  CHECK_EXIT(unusable, 125);
  CHECK(contains(unusable.err, "cannot use ALL_PROXY"));

  const Listener taken;
  const Finished published = scratch.confined("true", {"--publish", cat(taken.port)});
  CHECK_EXIT(published, 125);
  CHECK(contains(published.err, cat("--publish ", taken.port, ": cannot listen: Address already in use")));
}

TEST_CASE("the latest of many refusals are reported") {
  const Scratch scratch;
  const Finished finished =
      scratch.confined("curl -s 'http://h[1-300].test'", {"--allow-host", "far.test", "--report", "../out/report"});
  CHECK_EXIT(finished, 0);
  const std::string report = scratch.read("out/report");
  CHECK((contains(report, "h300.test") && contains(report, "h45.test") && !contains(report, "h44.test")));
}

TEST_CASE("a hosts file that is replaced during a run is heeded, and open connections go on") {
  PrivateNetwork network;
  const Scratch scratch;
  const Listener server;
  network.replace_in_etc("hosts", "127.0.0.1 old.site.test\n");
  Process shell(confined(
      scratch, {"--allow-host", cat("*.site.test:", server.port), "--allow-host", cat("localhost:", server.port)},
      "exec sh"));
  shell.write(cat("curl -sS http://old.site.test:", server.port, " &\n"));
  const Peer slow = server.accept();
  slow.read_head();

  network.replace_in_etc("hosts", "127.0.0.1 new.site.test\n");
  shell.write(cat("curl -sS http://new.site.test:", server.port, '\n'));
  serve_one(server);
  CHECK(shell.read_line() == "served");
  slow.send("HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nslow\n");
  slow.half_close();
  CHECK(shell.read_line() == "slow");
  CHECK(eventually([&] { return proxies_of(shell.pid()).size() == 1; }));
}
