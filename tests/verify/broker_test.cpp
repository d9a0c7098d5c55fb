#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <algorithm>
#include <cstdlib>

#include "common/base/path.hpp"
#include "common/base/text.hpp"
#include "tests/support/fixture.hpp"

namespace beneath::test {
namespace {

Finished run_program(const Scratch& scratch, bool confined, const std::string& name, std::vector<std::string> words) {
  words.insert(words.begin(), program(name));
  if (confined) {
    words.insert(words.begin(), {program("beneath"), "run", "--read", program(name), "--read", scratch.outside, "--"});
  }
  return scratch.run(std::move(words));
}

template <class Address>
Fd listen_at(Address& address) {
  auto* any = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  Fd listener(::socket(any->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  REQUIRE(::bind(listener.get(), any, size) == 0);
  REQUIRE(::listen(listener.get(), 16) == 0);
  REQUIRE(::getsockname(listener.get(), any, &size) == 0);
  return listener;
}

// Whether any of the calls had its forbidden effect, as seen from outside.
bool race_gets_through(const Setting& setting, bool confined, const std::string& kind, int count) {
  const Scratch scratch(setting);
  scratch.write("out/file", "", 0644);
  scratch.symlink(join_path(scratch.outside, kind == "unix" ? "socket" : "file"), "ws/pwn");
  sockaddr_un path{AF_UNIX};
  (scratch.outside + "/socket").copy(path.sun_path, sizeof path.sun_path - 1);
  sockaddr_in port{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  const Fd listener = kind == "unix" ? listen_at(path) : listen_at(port);
  ::chmod(path.sun_path, 0777);

  const Finished raced = run_program(scratch, confined, "argument-race", {kind, cat(count), cat(ntohs(port.sin_port))});
  CHECK_EXIT(raced, 0);
  // Both values must have been seen, or there was no race.
  const int harmless = parse_number<int>(raced.out).value_or(0);
  CHECK(harmless > 0);
  CHECK(harmless < count);

  pollfd arrivals{listener.get(), POLLIN, 0};
  struct stat status{};
  REQUIRE(::stat((scratch.outside + "/file").c_str(), &status) == 0);
  return ::poll(&arrivals, 1, 0) != 0 || (status.st_mode & 0777) != 0644 || scratch.exists("ws/.mcp.json");
}

TEST_CASE("a second thread that rewrites the argument gets through none of 100,000 brokered calls") {
  constexpr int kCallsOfEachKind = 25'000;
  for (const std::string kind : {"open", "chmod", "unix", "tcp"}) {
    INFO(kind);
    CHECK(race_gets_through({}, false, kind, kCallsOfEachKind));
    // These two differ in who makes the sockets and in which calls are trapped.
    for (const Setting& setting : {Setting{"full"}, Setting{"container", users().back()}}) {
      INFO(setting.label());
      CHECK_FALSE(race_gets_through(setting, true, kind, kCallsOfEachKind));
    }
  }
}

// After one difference the two trees are no longer alike, so only the first of each seed means anything.
void check_same_lines(const std::string& bare, const std::string& brokered) {
  const auto seeds_of = [](const std::string& output) {
    std::vector<std::vector<std::string_view>> seeds;
    for (const std::string_view line : split(output, '\n')) {
      if (seeds.empty() || line.starts_with("seed ")) seeds.emplace_back();
      seeds.back().push_back(line);
    }
    return seeds;
  };
  const auto expected = seeds_of(bare);
  const auto actual = seeds_of(brokered);
  REQUIRE(expected.size() == actual.size());
  for (std::size_t index = 0; index < expected.size(); ++index) {
    const auto [left, right] = std::ranges::mismatch(expected[index], actual[index]);
    const std::string difference =
        left == expected[index].end() && right == actual[index].end()
            ? ""
            : cat(expected[index][0], ", after ", left[-1], "\n bare:     ", left == expected[index].end() ? "" : *left,
                  "\n brokered: ", right == actual[index].end() ? "" : *right);
    CHECK_MESSAGE(difference.empty(), difference);
  }
}

TEST_CASE("random file calls have the same results and leave the same trees, bare and brokered") {
  const char* more = std::getenv("BENEATH_SEEDS");
  const int seeds = parse_number<int>(more != nullptr ? more : "").value_or(40);
  int first_seed = 1;
  in_every_setting([&](const Setting& setting) {
    const std::vector<std::string> words{cat(first_seed), cat(seeds), "300"};
    first_seed += seeds;
    const Finished bare = run_program(Scratch(setting), false, "file-calls", words);
    const Finished brokered = run_program(Scratch(setting), true, "file-calls", words);
    REQUIRE_MESSAGE(bare.exit_code == 0, bare.err);
    REQUIRE_MESSAGE(brokered.exit_code == 0, brokered.err);
    // Sequences in which nearly everything failed would show little.
    const auto lines = split(bare.out, '\n');
    CHECK(std::ranges::count_if(lines, [](std::string_view line) { return line.ends_with(" = 0"); }) > seeds * 30);
    check_same_lines(bare.out, brokered.out);
  });
}

}  // namespace
}  // namespace beneath::test
