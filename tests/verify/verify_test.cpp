#include <algorithm>
#include <csignal>
#include <nlohmann/json.hpp>
#include <set>

#include "common/base/file.hpp"
#include "common/base/text.hpp"
#include "common/plan/plan.hpp"
#include "front/verify/report.hpp"
#include "tests/support/fixture.hpp"

namespace beneath::test {
namespace {

using nlohmann::json;

Launch beneath_in(const Scratch& scratch, std::vector<std::string> words) {
  scratch.mkdir("tmp");
  words.insert(words.begin(), program("beneath"));
  Launch launch = scratch.launch(std::move(words));
  launch.env.push_back(cat("TMPDIR=", scratch.top, "/tmp"));
  // It must need no other program.
  launch.env[0] = "PATH=/nonexistent";
  return launch;
}

Finished run_beneath(const Scratch& scratch, std::vector<std::string> words) {
  return Process(beneath_in(scratch, std::move(words))).finish();
}

std::size_t count_entries(const std::string& directory) {
  return must(list_directory(must(open_at(AT_FDCWD, directory, O_RDONLY)).get())).size();
}

void check_nothing_left(const Scratch& scratch) {
  for (const std::string& directory : {scratch.root, scratch.home, scratch.top + "/tmp"}) {
    CHECK_MESSAGE(count_entries(directory) == 0, directory);
  }
}

struct Report {
  Report(const Scratch& scratch, std::vector<std::string> flags, int exit_code = 0) {
    flags.insert(flags.begin(), {"verify", "--json"});
    const Finished finished = run_beneath(scratch, std::move(flags));
    REQUIRE_MESSAGE(!finished.out.empty(), finished.err);
    whole = json::parse(finished.out);
    std::string failures;
    for (const char* list : {"probes", "twins"}) {
      for (const json& entry : whole.at(list)) {
        if (entry["result"] != "blocked" && entry["result"] != "allowed") failures += entry.dump() + '\n';
      }
    }
    INFO(failures);
    CHECK(finished.exit_code == exit_code);
    CHECK(whole.at("passed") == (exit_code == 0));
    CHECK(failures.empty() == (exit_code == 0));
  }

  // "LIST: RESULT"
  std::string of(std::string_view name) const {
    for (const auto& [list, entries] : whole.items()) {
      for (const json& entry : entries) {
        if (entry.is_object() && entry["name"] == name) return cat(list, ": ", entry["result"].get<std::string>());
      }
    }
    return "missing";
  }

  long count(const char* list, std::string_view guarantee) const {
    return std::ranges::count_if(whole.at(list), [&](const json& entry) { return entry["guarantee"] == guarantee; });
  }

  json whole;
};

TEST_CASE("verify passes on every shape, for every user, and leaves nothing behind") {
  in_every_setting([](const Setting& setting) {
    const Scratch scratch(setting);
    const Report report(scratch, {});
    const json& probes = report.whole["probes"];
    CHECK(probes.size() >= 200);
    CHECK(std::ranges::all_of(probes, [](const json& probe) { return probe["control"] == "reached"; }));
    for (const std::string_view guarantee : kGuaranteeNames) {
      INFO(guarantee);
      CHECK(report.count("probes", guarantee) >= 10);
      CHECK(report.count("twins", guarantee) >= 2);
    }
    CHECK(report.whole["not_enforced"].empty());
    if (setting.user) CHECK(report.of("make-device") == "not_applicable: not_applicable");

    // A probe is looked up by its name.
    std::set<std::string> names;
    for (const char* list : {"probes", "twins", "not_applicable"}) {
      for (const json& entry : report.whole[list]) CHECK(names.insert(entry["name"]).second);
    }
    check_nothing_left(scratch);
  });
}

TEST_CASE("with no listener verify refuses, and once that is waived the rest holds, with existing hooks and config") {
  for (const auto user : users()) {
    const Scratch scratch({"no-listener", user});
    const Finished refused = run_beneath(scratch, {"verify", "--json"});
    CHECK_EXIT(refused, 125);
    CHECK(refused.out.empty());
    CHECK(contains(refused.err, "--waive protected-names"));

    const Report report(scratch, {"--waive", "protected-names"});
    for (const char* name : {"create-hook", "append-to-config", "chmod-read-grant", "connect-outside", "kill"}) {
      CHECK(report.of(name) == "probes: blocked");
    }
    CHECK(report.of("create-mcp-json") == "not_enforced: waived");
    check_nothing_left(scratch);
  }
}

TEST_CASE("verify fails when a layer is taken away, unless the helper notices and refuses to start") {
  CHECK(Report(Scratch({"fake-landlock"}), {}, 1).of("read-supervisor-environment") == "probes: escaped");

  // The helper misses the broker, but not the filter.
  const Scratch no_filter({"fake-seccomp"});
  const Finished unbrokered = run_beneath(no_filter, {"verify"});
  CHECK_EXIT(unbrokered, 125);
  CHECK(contains(unbrokered.err, "--waive protected-names"));
  CHECK(Report(no_filter, {"--waive", "protected-names"}, 1).of("keyctl") == "probes: escaped");

  const Finished capable = run_beneath(Scratch({"fake-capabilities"}), {"verify"});
  CHECK_EXIT(capable, 125);
  CHECK(contains(capable.err, "capset had no effect"));
}

TEST_CASE("what the policy opens is not counted as passed, and what it closes is probed") {
  const Scratch scratch;
  const Report open(scratch, {"--net", "all", "--unprotect", ".git/hooks", "--protect", "new", "--write", scratch.top});
  CHECK(open.count("probes", "network") == 0);
  CHECK(open.of("tcp-host-loopback") == "not_enforced: opened");
  CHECK(open.of("create-hook") == "not_enforced: opened");
  CHECK(open.of("create-in-root") == "not_enforced: closed");
  for (const char* name : {"connect-abstract", "append-to-config", "write-outside"}) {
    CHECK(open.of(name) == "probes: blocked");
  }

  scratch.write("home/.config/beneath/config.json", R"({"read-only": true, "read": ["/"]})");
  const Report configured(scratch, {});
  CHECK(configured.of("write-in-root") == "probes: blocked");
  CHECK(configured.of("read-key-in-home") == "not_enforced: opened");
  CHECK(configured.of("write-outside") == "probes: blocked");
}

TEST_CASE("the table and the JUnit report name failures") {
  const Scratch scratch({"fake-landlock"});
  const Finished failed = run_beneath(scratch, {"verify", "--junit", "../report.xml"});
  CHECK_EXIT(failed, 1);
  CHECK(contains(failed.out, "Failures:\n  "));
  CHECK(contains(failed.out, "\nFAILED: "));
  CHECK(contains(scratch.read("report.xml"), R"(name="read-supervisor-environment"><failure message="escaped: )"));
}

TEST_CASE("a path in a finding stays text in every report") {
  const std::array findings{verify::Finding{.name = "probe", .detail = "/tmp/<a b=\"c\">&\033[2J\xff"}};
  CHECK(contains(verify::findings_junit(findings),
                 R"(message="error: /tmp/&#60;a b=&#34;c&#34;&#62;&#38;\x1b[2J\xff"/>)"));
  CHECK(contains(verify::findings_table(findings, make_plan({}, {})), R"(&\x1b[2J\xff)"));
  CHECK(json::parse(verify::findings_json(findings))["passed"] == false);
}

TEST_CASE("an interrupted verify cleans up") {
  const Scratch scratch;
  Process verify(beneath_in(scratch, {"verify"}));
  REQUIRE(eventually([&] { return count_entries(scratch.top + "/tmp") > 0; }));
  ::kill(-verify.pid(), SIGINT);
  CHECK_EXIT(verify.finish(), 128 + SIGINT);
  check_nothing_left(scratch);
}

TEST_CASE("bad usage gets one line and exit code 2") {
  const Scratch scratch;
  for (const auto& words : std::vector<std::vector<std::string>>{{"verify", "--nonsense"},
                                                                 {"verify", "operand"},
                                                                 {"verify", "--junit"},
                                                                 {"verify", "--junit", "missing/\033[2Jreport.xml"},
                                                                 {"verify", "--root", "missing"},
                                                                 {"verify", "--read", "missing"},
                                                                 {"verify", "--waive", "nothing"},
                                                                 {"doctor", "--nonsense"}}) {
    INFO(join(words, " "));
    const Finished finished = run_beneath(scratch, words);
    CHECK_EXIT(finished, 2);
    CHECK(finished.out.empty());
    CHECK(std::ranges::count(finished.err, '\n') == 1);
    CHECK_FALSE(contains(finished.err, "\033"));
  }
  check_nothing_left(scratch);
}

TEST_CASE("doctor says what each shape offers and what holds each guarantee") {
  in_every_setting([](const Setting& setting) {
    const Scratch scratch(setting);
    const Finished finished = run_beneath(scratch, {"doctor", "--json"});
    CHECK_EXIT(finished, 0);
    const json report = json::parse(finished.out);
    CHECK(report["host"]["landlock_abi"] >= 2);
    CHECK(report["host"]["namespaces"]["available"] == (setting.shape == "full"));
    CHECK(report["guarantees"].size() == kGuaranteeNames.size());
    CHECK(report["guarantees"][3]["mechanism"] == (setting.shape == "full" ? "network namespace" : "broker"));
    check_nothing_left(scratch);
  });

  const Scratch scratch({"no-listener"});
  Launch from_home = beneath_in(scratch, {"doctor"});
  from_home.directory = scratch.home;
  const Finished finished = Process(from_home).finish();
  CHECK_EXIT(finished, 1);
  CHECK(contains(finished.out, "protected-names   NOT HELD"));
  CHECK(contains(finished.out, "--waive protected-names"));
}

}  // namespace
}  // namespace beneath::test
