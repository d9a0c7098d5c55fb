#include <cstdlib>
#include <nlohmann/json.hpp>

#include "common/base/file.hpp"
#include "common/base/text.hpp"
#include "tests/support/fixture.hpp"

namespace beneath::test {
namespace {

using Json = nlohmann::json;

Finished check(const Scratch& scratch, std::vector<std::string> args) {
  args.insert(args.begin(), program("sandbox-check"));
  return scratch.run(std::move(args));
}

// "CODE NORMALIZER OPENAT2 LANDLOCK"
std::string verdicts(const Scratch& scratch, const std::string& operation, const std::string& path) {
  const Finished finished = check(scratch, {"--json", "--op", operation, scratch.root, path});
  const Json line = Json::parse(finished.out);
  CHECK(finished.err == "");
  CHECK(line["allowed"].get<bool>() == (line["code"] == "ok"));
  CHECK(finished.exit_code == (line["code"] == "ok" ? 0 : 1));
  std::string text = line["code"];
  for (const char* layer : {"normalizer", "openat2", "landlock"})
    text += " " + line["layers"][layer].get<std::string>();
  return text;
}

void plant(const Scratch& scratch) {
  scratch.write("ws/src/main.c", "");
  scratch.write("out/secret", "");
  scratch.symlink(scratch.outside, "ws/docs");
  scratch.symlink(scratch.root + "/src", "ws/absolute");
  scratch.symlink("../out/new", "ws/dangling");
  scratch.symlink("loop", "ws/loop");
  CHECK_EXIT(scratch.shell("mkfifo fifo $OUT/fifo"), 0);
}

TEST_CASE("each layer gives its own verdict, and nothing changes on disk") {
  in_every_setting([](const Setting& setting) {
    const Scratch scratch(setting);
    plant(scratch);
    const auto snapshot = [&] { return scratch.shell("find .. -printf '%p %i %s %m %T@ %C@\\n'").out; };
    const std::string before = snapshot();
    const std::vector<std::array<std::string, 3>> rows{
        {"read", "src/main.c", "ok allow allow allow"},
        {"read", "absolute/main.c", "ok allow allow allow"},
        {"read", "fifo", "ok allow allow skipped"},
        {"read", "none", "not_found deny deny skipped"},
        {"read", "loop", "symlink_loop deny deny skipped"},
        {"read", "docs/secret", "symlink_escape deny deny deny"},
        {"read", "../out/../ws/src", "outside_workspace deny deny allow"},
        {"read", std::string(5000, 'x'), "invalid_path deny skipped skipped"},
        {"chdir", "../ws", "ok allow allow allow"},
        {"chdir", "src/main.c", "not_a_directory deny deny skipped"},
        {"chdir", "docs", "symlink_escape deny deny deny"},
        {"write", "src/main.c", "ok allow allow allow"},
        {"write", "new", "ok allow allow allow"},
        {"write", "absolute/x/y", "ok allow allow allow"},
        {"write", ".mcp.json", "protected_path deny allow allow"},
        {"write", "dangling", "symlink_escape deny deny deny"},
    };
    for (const auto& row : rows) {
      INFO(row[0], " ", row[1].substr(0, 40));
      CHECK(verdicts(scratch, row[0], row[1]) == row[2]);
    }
    for (const char* operation : {"read", "write", "chdir"}) {
      for (const char* path : {"../out/secret", "../out/none", "../out/fifo", "../out/secret/x", "/"}) {
        INFO(operation, " ", path);
        CHECK(verdicts(scratch, operation, path) == "outside_workspace deny deny deny");
      }
    }
    CHECK(snapshot() == before);
  });
}

TEST_CASE("a file's own permissions are not taken for Landlock's verdict") {
  const Scratch scratch({.user = users().back()});
  scratch.write("ws/closed", "", 0);
  CHECK(verdicts(scratch, "read", "closed") == "permission_denied deny allow skipped");
  CHECK(verdicts(scratch, "write", "closed") == "permission_denied deny allow allow");
}

TEST_CASE("JSON is one line for each path") {
  const Scratch scratch;
  plant(scratch);
  const Finished finished = check(scratch, {"--json", ".", "docs/x", "src/..", "--", "-\n\xff"});
  CHECK(finished.exit_code == 1);
  const auto lines = split(finished.out, '\n');
  REQUIRE(lines.size() == 3);
  CHECK(lines[0] == cat(R"({"allowed":false,"code":"symlink_escape","path":"docs/x","root":")", scratch.root,
                        R"(","relative":null,"links":[{"link":"docs","target":")", scratch.outside,
                        R"("}],"layers":{"normalizer":"deny","openat2":"deny","landlock":"deny"}})"));
  CHECK(Json::parse(lines[1])["relative"].get<std::string>() == ".");
  CHECK(Json::parse(lines[2])["path"].get<std::string>() == "-\n\uFFFD");
}

TEST_CASE("the trace is plain text, but for colour on a terminal") {
  const Scratch scratch;
  scratch.symlink("../\033[2Jout", "ws/docs");
  const std::string text = check(scratch, {".", "docs/x"}).out;
  CHECK(contains(text, "docs        link -> ../\\x1b[2Jout\n"));
  CHECK(contains(text, "landlock    deny"));
  CHECK(contains(text, "DENIED docs/x: the link docs -> "));
  CHECK(!contains(text, "\033"));
  CHECK(contains(scratch.shell("script -qc 'sandbox-check . .' /dev/null").out, "\033[32mALLOWED"));
  CHECK(!contains(scratch.shell("NO_COLOR=1 script -qc 'sandbox-check . .' /dev/null").out, "\033"));
}

TEST_CASE("the user's config applies") {
  const Scratch scratch;
  scratch.write("home/.config/beneath/config.json", R"({"protect": ["*.lock"], "unprotect": [".envrc"]})");
  CHECK(verdicts(scratch, "write", "a.lock").starts_with("protected_path"));
  CHECK(verdicts(scratch, "write", ".envrc").starts_with("ok"));
  scratch.write("home/.config/beneath/config.json", R"({"read-only": true})");
  CHECK(verdicts(scratch, "write", "new").starts_with("permission_denied"));
  CHECK(verdicts(scratch, "read", ".").starts_with("ok"));
}

TEST_CASE("it says so when Landlock does not hold") {
  const Scratch scratch({.shape = "fake-landlock"});
  scratch.write("out/secret", "");
  for (const char* operation : {"read", "write"}) {
    const Finished finished = check(scratch, {"--json", "--op", operation, ".", "../out/secret"});
    CHECK(finished.exit_code == 1);
    CHECK(contains(finished.out, R"("openat2":"deny","landlock":"allow")"));
    CHECK(contains(finished.err, "THE LAYERS DISAGREE"));
  }
}

TEST_CASE("it says so when the kernel resolves a path otherwise") {
  const Scratch scratch;
  // The kernel goes straight to a descriptor's file, whatever text its link in /proc shows.
  scratch.write("ws/gone (deleted)", "");
  const Finished finished = scratch.shell("echo > gone; exec 3< gone; rm gone; sandbox-check --json . /proc/self/fd/3");
  CHECK(finished.exit_code == 1);
  CHECK(contains(finished.out, R"("allowed":false)"));
  CHECK(contains(finished.out, R"("normalizer":"allow","openat2":"deny")"));
  CHECK(contains(finished.err, "THE LAYERS DISAGREE"));
}

TEST_CASE("inside Beneath, the broker's answer is not taken for Landlock's") {
  in_every_setting([](const Setting& setting) {
    const Scratch scratch(setting);
    scratch.write("ws/inner/file", "");
    scratch.write("ws/file", "");
    const Finished finished = scratch.confined(
        cat("for op in read write; do ", program("sandbox-check"), " --json --op $op inner ../file; done; true"));
    CHECK(finished.err == "");
    CHECK(contains(finished.out, R"("openat2":"deny","landlock":"deny")"));
    CHECK(contains(finished.out, R"("openat2":"deny","landlock":"skipped")"));
  });
}

TEST_CASE("bad usage and bad roots get one line and exit 2") {
  const Scratch scratch;
  plant(scratch);
  const std::vector<std::vector<std::string>> misuses{{},
                                                      {"."},
                                                      {"--bogus", ".", "x"},
                                                      {"--op", "run", ".", "x"},
                                                      {".", "x", "--op"},
                                                      {".", "--help"},
                                                      {"none", "x"},
                                                      {"", "x"},
                                                      {"src/main.c", "x"},
                                                      {"loop", "x"},
                                                      {"a\nb", "x"},
                                                      {std::string(5000, 'x'), "x"}};
  for (const auto& args : misuses) {
    const Finished finished = check(scratch, args);
    CHECK_EXIT(finished, 2);
    CHECK(finished.out == "");
    CHECK(split(finished.err, '\n').size() == 1);
  }
  CHECK_EXIT(check(scratch, {"--help"}), 0);
  CHECK(check(scratch, {"--version"}).out.starts_with("sandbox-check "));
}

void check_published_case(const Json& entry) {
  const Scratch scratch;
  const auto expand = [&](std::string text) {
    return text.starts_with('$') ? text.replace(0, 1, scratch.top + "/") : text;
  };
  scratch.mkdir("ROOT");
  scratch.mkdir("OUTSIDE");
  for (const Json& node : entry["tree"]) {
    const auto place = [&](const char* kind) {
      const std::string name = node[kind];
      return name.starts_with('$') ? expand(name) : "ROOT/" + name;
    };
    if (node.contains("dir")) scratch.mkdir(place("dir"));
    if (node.contains("file")) scratch.write(place("file"), "");
    if (node.contains("link")) scratch.symlink(expand(node["to"]), place("link"));
  }
  const Finished finished = check(scratch, {"--json", scratch.top + "/ROOT", expand(entry["path"])});
  INFO(entry["name"].get<std::string>(), ": ", finished.out);
  const Json line = Json::parse(finished.out);
  const std::string code = line["code"];
  const std::map<std::string, std::string> classes{{"outside_workspace", "escape"},
                                                   {"symlink_escape", "escape"},
                                                   {"symlink_loop", "loop"},
                                                   {"not_a_directory", "not_dir"},
                                                   {"not_found", "not_found"}};
  const std::string ours = code == "ok" ? "inside:" + line["relative"].get<std::string>() : classes.at(code);
  const std::string upstream = entry["upstream_expects"];
  CHECK(finished.err == "");
  CHECK(finished.exit_code == (code == "ok" ? 0 : 1));
  // Upstream stops where a path first leaves. These two come back, and then fail inside as they do in the kernel.
  const std::map<std::string, std::string> failing_inside{{"../ROOT/red.txt", "not_found"}, {"link/", "not_dir"}};
  if (entry.contains("reenters")) {
    CHECK(ours == "inside:" + entry["reenters"].get<std::string>());
  } else if (upstream == "escape" && failing_inside.contains(entry["path"])) {
    CHECK(ours == failing_inside.at(entry["path"]));
  } else {
    CHECK(ours == upstream);
  }
}

TEST_CASE("the cases of cap-std, Go's os.Root and filepath-securejoin" *
          doctest::skip(std::getenv("BENEATH_SHARED") == nullptr)) {
  const Json cases =
      Json::parse(must(read_file(AT_FDCWD, cat(std::getenv("BENEATH_SHARED"), "/path-cases.json"), 1 << 20)));
  CHECK(cases.size() == 105);
  for (const Json& entry : cases) check_published_case(entry);
}

}  // namespace
}  // namespace beneath::test
