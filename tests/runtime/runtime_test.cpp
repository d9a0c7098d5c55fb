#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <future>
#include <random>
#include <thread>

#include "common/base/file.hpp"
#include "common/base/text.hpp"
#include "launcher/policy/settings.hpp"
#include "launcher/tools/registry.hpp"
#include "launcher/tools/resident_helper.hpp"
#include "tests/runtime/support.hpp"

namespace beneath::test {
namespace {

struct Embedded {
  const Scratch scratch;
  BundleOptions options = options_for(scratch);
  std::unique_ptr<RuntimeBundle> bundle;
  CallOptions how;

  Runtime& runtime() {
    if (!bundle) bundle = must(RuntimeBundle::open(options));
    return *bundle->runtime();
  }
  ToolResult call(std::string_view tool, const Fields& arguments) { return runtime().call(tool, arguments, how); }
  std::string_view code(std::string_view tool, const Fields& arguments) { return name_of(call(tool, arguments).code); }
  ToolResult bash(const std::string& command) { return call("bash", {{"command", command}}); }
  std::future<ToolResult> linger() {
    runtime();
    auto result = std::async(std::launch::async, [this] { return bash(kLingeringCommand); });
    REQUIRE(eventually([&] { return scratch.exists("ws/started"); }));
    return result;
  }
};

TEST_CASE_FIXTURE(Embedded, "opening a bundle and reading its sessions starts nothing and creates nothing") {
  CHECK(must(runtime().list_sessions()).empty());
  CHECK(must(runtime().load_session(runtime().new_session())).history.empty());
  CHECK(runtime().load_session("unknown").error().code == Code::not_found);
  CHECK(runtime().helper_pid() == 0);
  CHECK(scratch.shell("find ../home . -mindepth 1").out.empty());
}

TEST_CASE_FIXTURE(Embedded, "paths that lead out are refused, and links are moved and deleted as links") {
  scratch.write("out/secret", "decoy");
  scratch.write("ws2/f", "decoy");
  scratch.write("ws/file", "text");
  scratch.symlink(scratch.outside + "/secret", "ws/out");
  scratch.symlink("file", "ws/in");
  const ToolResult sibling = call("filesystem_read_file", {{"path", scratch.root + "2/f"}});
  CHECK(sibling.code == Code::outside_workspace);
  CHECK(text_argument(sibling.metadata, "root") == scratch.root);
  CHECK(code("filesystem_copy_file", {{"source_path", "out"}, {"destination_path", "copy"}}) == "symlink_escape");
  CHECK(code("filesystem_write_file", {{"path", "out"}, {"content", "x"}}) == "symlink_escape");
  CHECK(code("filesystem_write_file", {{"path", ".mcp.json"}, {"content", "x"}}) == "protected_path");
  CHECK(code("bash", {{"command", "true"}, {"workdir", ".."}}) == "outside_workspace");
  CHECK(code("filesystem_remove_dir", {{"path", "."}, {"force", true}}) == "invalid_path");

  CHECK(code("filesystem_write_file", {{"path", "in"}, {"content", "new"}}) == "ok");
  CHECK(must(read_link(AT_FDCWD, scratch.root + "/in")) == "file");
  CHECK(code("filesystem_move_file", {{"source_path", "out"}, {"destination_path", "moved"}}) == "ok");
  CHECK(code("filesystem_delete_file", {{"path", "moved"}}) == "ok");
  CHECK(scratch.read("ws/file") == "new");
  CHECK(scratch.read("out/secret") == "decoy");

  scratch.write("ws/cafe\xcc\x81", "");
  CHECK(contains(call("filesystem_read_file", {{"path", "caf\xc3\xa9"}}).content, "cafe\xcc\x81"));
}

TEST_CASE_FIXTURE(Embedded, "with the normalizer bypassed, every tool's escape fails in the kernel") {
  const Workspace workspace = must(resolve_workspace(scratch.root, std::nullopt));
  const Settings settings = must(load_settings(workspace, {}, {}));
  ResidentHelper resident(must(compile_spec(workspace, settings, options.helper)), options.helper);
  scratch.symlink(scratch.outside, "ws/link");
  scratch.write("out/d/f", "decoy");
  const std::string survey = "cd $OUT && find . -printf '%p %s %T@\\n'";
  const std::string before = scratch.shell(survey).out;

  for (const std::string& base : std::vector<std::string>{"inside", "../out", "link", scratch.outside}) {
    const Code expected = base == "inside" ? Code::ok : base == "link" ? Code::symlink_escape : Code::outside_workspace;
    const std::string file = base + "/d/f";
    const std::string directory = base + "/d";
    for (FileRequest request :
         std::vector<FileRequest>{{0, FileOp::read_file, file},
                                  {0, FileOp::write_file, file, "", "", "x"},
                                  {0, FileOp::edit, file, "", "decoy", "x"},
                                  {0, FileOp::grep, directory, "", "decoy"},
                                  {0, FileOp::glob, directory, "", "*"},
                                  {0, FileOp::list_dir, directory},
                                  {0, FileOp::create_dir, base + "/made"},
                                  {.op = FileOp::copy_file, .path = file, .destination = "own", .overwrite = true},
                                  {0, FileOp::copy_file, "own", base + "/copy"},
                                  {.op = FileOp::move_file, .path = file, .destination = "own", .overwrite = true},
                                  {0, FileOp::move_file, "own", base + "/moved"},
                                  {0, FileOp::delete_file, file},
                                  {.op = FileOp::remove_dir, .path = directory, .force = true}}) {
      scratch.write("ws/inside/d/f", "decoy");
      scratch.write("ws/own", "own");
      const FileReply reply = must(resident.ask_worker(request, -1, {}, std::nullopt));
      INFO(request.path, " ", request.destination, ": ", reply.content);
      CHECK(reply.code == expected);
      CHECK(reply.error_number == (base == "inside" ? 0 : base == "link" ? ELOOP : EXDEV));
    }
    const auto helper = must(resident.helper());
    const auto outcome = must(helper->spawn({{"touch", "planted"}, base})).wait();
    CHECK((outcome ? Code::ok : outcome.error().code) == expected);
  }
  CHECK(scratch.shell(survey).out == before);
}

TEST_CASE_FIXTURE(Embedded, "bash merges, streams and bounds its output, and says how it ended") {
  std::string streamed;
  how.on_output = [&](std::string_view bytes) { streamed += bytes; };
  const ToolResult failed = bash("cat; echo a; echo b >&2; echo c >/dev/stderr; exit 3");
  CHECK(failed.code == Code::command_failed);
  CHECK(failed.content.starts_with("a\nb\nc\n"));
  CHECK(number_argument(failed.metadata, "exit_code") == 3);

  streamed.clear();
  const ToolResult big = bash("seq 300000");
  CHECK(streamed == scratch.shell("seq 300000").out);
  CHECK((big.content.starts_with("1\n2\n") && big.content.ends_with("\n300000\n")));
  CHECK(big.content.size() <= kMaxContentBytes);
  CHECK(flag_argument(big.metadata, "truncated"));

  const ToolResult late = call("bash", {{"command", "sleep 600"}, {"timeout_seconds", 0.05}});
  CHECK(late.code == Code::timed_out);
  CHECK(bash(std::string("a\0b", 3)).code == Code::invalid_arguments);
  CHECK(bash(':' + std::string((128 << 10) - 2, ' ')).ok());
  CHECK(bash(':' + std::string((128 << 10) - 1, ' ')).code == Code::too_large);
  CHECK(contains(bash("echo x > .envrc").content, "--unprotect"));
}

TEST_CASE_FIXTURE(Embedded, "calls run beside a command, a rebuild is busy, and cancelling ends the whole tree") {
  const std::stop_source stop;
  how.stop = stop.get_token();
  auto running = linger();
  CHECK(bash("echo beside").content == "beside\n");
  CHECK(contains(call("filesystem_list_dir", {{"path", "."}}).content, "started"));
  CHECK(bundle->rebuild_workspace(scratch.outside).error().code == Code::busy);
  CHECK_FALSE(lingering_has_ended(scratch));
  stop.request_stop();
  CHECK(running.get().code == Code::cancelled);
  CHECK(lingering_has_ended(scratch));
  CHECK(code("filesystem_write_file", {{"path", "late"}, {"content", ""}}) == "cancelled");
  CHECK_FALSE(scratch.exists("ws/late"));
}

TEST_CASE_FIXTURE(Embedded, "a helper that dies fails the call in flight and is started again") {
  CHECK(code("filesystem_list_dir", {{"path", "."}}) == "ok");
  auto running = linger();
  const pid_t first = runtime().helper_pid();
  const std::vector<pid_t> all = descendants_of(first);
  REQUIRE(first > 0);
  ::kill(first, SIGKILL);
  CHECK(running.get().code == Code::helper_failed);
  CHECK(eventually([&] { return std::ranges::none_of(all, is_running); }));
  CHECK(code("filesystem_list_dir", {{"path", "."}}) == "ok");
  CHECK(bash("echo again").content == "again\n");
  CHECK(runtime().helper_pid() != first);
}

TEST_CASE_FIXTURE(Embedded, "a background job ends with its helper, its workspace or its bundle") {
  const auto start_job = [&] {
    ::unlink((scratch.root + "/started").c_str());
    const ToolResult started = call("bash", {{"command", kLingeringCommand}, {"background", true}});
    REQUIRE(eventually([&] { return scratch.exists("ws/started"); }));
    CHECK_FALSE(lingering_has_ended(scratch));
    return started.metadata.at("job");
  };
  Value id = start_job();
  ::kill(runtime().helper_pid(), SIGKILL);
  CHECK(code("job", {{"id", id}, {"wait_seconds", 50.0}}) == "helper_failed");
  CHECK(eventually([&] { return lingering_has_ended(scratch); }));

  id = start_job();
  CHECK(bundle->rebuild_workspace(scratch.top + "/missing").error().code == Code::invalid_root);
  CHECK_FALSE(lingering_has_ended(scratch));
  const std::shared_ptr<Runtime> old = bundle->runtime();
  must(bundle->rebuild_workspace(scratch.root));
  CHECK(lingering_has_ended(scratch));

  start_job();
  CHECK(code("job", {{"id", id}}) == "not_found");
  bundle.reset();
  CHECK(lingering_has_ended(scratch));
}

TEST_CASE_FIXTURE(Embedded, "the helper outlives the thread that started it") {
  std::thread([&] { CHECK(code("filesystem_list_dir", {{"path", "."}}) == "ok"); }).join();
  const pid_t helper = runtime().helper_pid();
  CHECK(bash("sleep 0.1").ok());
  CHECK(runtime().helper_pid() == helper);
}

TEST_CASE_FIXTURE(Embedded, "a session has a workdir and a history, in a store that commands cannot reach") {
  scratch.write("ws/src/deep/file", "");
  scratch.symlink(scratch.outside, "ws/src/out");
  const std::string session = how.session = runtime().new_session();
  CHECK(code("filesystem_read_file", {{"path", "../out"}}) == "outside_workspace");
  CHECK(must(runtime().update_session_workdir(session, "src")) == "src");
  CHECK(runtime().update_session_workdir(session, "../..").error().code == Code::outside_workspace);
  CHECK(runtime().update_session_workdir(session, "out").error().code == Code::symlink_escape);
  CHECK(bundle->change_directory(session, "out").error().code == Code::symlink_escape);
  CHECK(runtime().file_candidates("", session) == std::vector<std::string>{"deep/", "out"});
  CHECK(runtime().file_candidates("src/deep/f") == std::vector<std::string>{"src/deep/file"});
  CHECK(runtime().file_candidates("../o").empty());
  CHECK(must(bundle->change_directory(session, "deep")) == RuntimeBundle::Moved::workdir);
  CHECK(bash("pwd").content == scratch.root + "/src/deep\n");
  CHECK(code("filesystem_read_file", {{"path", "src/deep/file"}}) == "ok");

  const std::string peek = "head -c 6 " + shell_quote(runtime().state_directory() + "/sessions.db");
  CHECK(scratch.shell(peek).out == "SQLite");
  CHECK(bash(peek).code == Code::command_failed);

  bundle.reset();
  const Session loaded = must(runtime().load_session(session));
  CHECK(loaded.info.workdir == "src/deep");
  REQUIRE(loaded.history.size() == 4);
  CHECK(loaded.history[0].code == "outside_workspace");
  CHECK(loaded.history[1].subject == "pwd");
  CHECK(bash("rm -r ../deep").ok());
  CHECK(must(runtime().update_session_workdir(session, "..")) == "src");
}

TEST_CASE_FIXTURE(Embedded, "a rule holds through links, copies, moves, removals and searches") {
  scratch.write("ws/app/key.pem", "decoy");
  scratch.write("ws/app/readme", "decoy");
  scratch.symlink("app/key.pem", "ws/alias");
  options.rules = {{Decision::deny, "", "", "**/*.pem"}, {Decision::ask, "", "write", "app"}};
  int asked = 0;
  how.ask = [&](const Question&) { return ++asked, Answer::allow_once; };
  const ToolResult denied = call("filesystem_read_file", {{"path", "alias"}});
  CHECK(denied.code == Code::permission_denied);
  CHECK(text_argument(denied.metadata, "target") == "app/key.pem");
  CHECK(code("filesystem_read_file", {{"path", "absent.pem"}}) == "permission_denied");
  CHECK(code("filesystem_copy_file", {{"source_path", "alias"}, {"destination_path", "c"}}) == "permission_denied");
  CHECK(code("filesystem_move_file", {{"source_path", "app"}, {"destination_path", "b"}}) == "permission_denied");
  CHECK(code("filesystem_remove_dir", {{"path", "app"}, {"force", true}}) == "permission_denied");
  CHECK(trim(call("filesystem_grep", {{"pattern", "decoy"}}).content) == "app/readme:1: decoy");
  CHECK(scratch.read("ws/app/key.pem") == "decoy");
  CHECK(asked == 0);
  CHECK(code("filesystem_delete_file", {{"path", "app/readme"}}) == "ok");
  CHECK(asked == 1);
}

TEST_CASE_FIXTURE(Embedded, "a rebuild gives a new helper, a new root and a store of its own") {
  const std::string a = scratch.top + "/Repo";
  const std::string b = scratch.top + "/repo";
  scratch.write("Repo/file", "of a");
  scratch.mkdir(b);
  options.start = a;
  const std::string session = how.session = runtime().new_session("in a");
  CHECK(bash("cat " + a + "/file").content == "of a");
  const std::shared_ptr<Runtime> old = bundle->runtime();
  const pid_t first = old->helper_pid();

  CHECK(bundle->rebuild_workspace(scratch.top + "/absent").error().code == Code::invalid_root);
  CHECK(bundle->rebuild_workspace(scratch.home).error().code == Code::invalid_root);
  CHECK(bash("cat file").content == "of a");
  CHECK(runtime().helper_pid() == first);

  CHECK(must(bundle->change_directory(session, "../repo")) == RuntimeBundle::Moved::workspace);
  CHECK(bundle->workspace_root() == b);
  CHECK(runtime().helper_pid() != first);
  CHECK_FALSE(is_running(first));
  CHECK(old->call("bash", {{"command", "true"}}).code == Code::invalid_root);
  CHECK(must(runtime().list_sessions()).empty());
  CHECK(bash("true").code == Code::not_found);

  how.session = runtime().new_session("in b");
  CHECK(bash("echo b > file").ok());
  CHECK(scratch.read("repo/file") == "b\n");
  CHECK(was_barred(bash("cat " + a + "/file").content, a + "/file"));
  CHECK(was_barred(bash("echo b > " + a + "/file").content, a + "/file"));
  CHECK(code("filesystem_read_file", {{"path", a + "/file"}}) == "outside_workspace");
  CHECK(scratch.read("Repo/file") == "of a");

  must(bundle->rebuild_workspace(a));
  const auto sessions = must(runtime().list_sessions());
  REQUIRE(sessions.size() == 1);
  CHECK(sessions[0].title == "in a");
}

TEST_CASE_FIXTURE(Embedded, "1,000 rebuilds leak no descriptor or process") {
  const std::size_t before = count_descriptors(::getpid());
  must(runtime().start());
  const std::size_t processes = descendants_of(::getpid()).size();
  const std::size_t running = count_descriptors(::getpid());
  for (int i = 0; i < 1000; ++i) {
    must(bundle->rebuild_workspace(i % 2 == 0 ? scratch.outside : scratch.root));
    if (i % 100 != 0) continue;
    how.session = runtime().new_session();
    CHECK((bash("true").ok() && call("filesystem_list_dir", {{"path", "."}}).ok()));
  }
  CHECK(descendants_of(::getpid()).size() == processes);
  CHECK(count_descriptors(::getpid()) == running);
  bundle.reset();
  CHECK(descendants_of(::getpid()).empty());
  CHECK(count_descriptors(::getpid()) == before);
}

// Counts up in a file, and writes a byte to `acknowledged` for each edit that has returned.
[[noreturn]] void edit_for_ever(Embedded& embedded, int counter, int acknowledged) {
  embedded.how.session = embedded.runtime().new_session();
  for (;; ++counter) {
    const ToolResult result = embedded.call(
        "filesystem_edit",
        {{"path", "file"}, {"search_string", cat('<', counter, '>')}, {"replace_string", cat('<', counter + 1, '>')}});
    if (result.ok() && !result.metadata.contains("history_error") && write_all(acknowledged, "x")) continue;
    const auto history = result.metadata.find("history_error");
    const std::string cause =
        history == result.metadata.end() ? result.content : std::get<std::string>(history->second);
    (void)write_all(STDERR_FILENO, cat("edit ", counter, ": ", cause, "\n"));
    ::_exit(1);
  }
}

TEST_CASE_FIXTURE(Embedded, "200 kills during edits and session writes lose nothing that was acknowledged") {
  const std::string filler(100'000, '.');
  const auto text_of = [&](int counter) { return cat(filler, '<', counter, '>', filler); };
  scratch.write("ws/file", text_of(0));
  // A worker that starts after the victims are listed may still finish its edit, so we must be able to wait for it.
  REQUIRE(::prctl(PR_SET_CHILD_SUBREAPER, 1) == 0);
  const std::vector<pid_t> bystanders = descendants_of(::getpid());
  const auto all_gone = [&] {
    while (::waitpid(-1, nullptr, WNOHANG) > 0) continue;
    return std::ranges::all_of(descendants_of(::getpid()),
                               [&](pid_t pid) { return std::ranges::count(bystanders, pid) > 0; });
  };
  std::mt19937 random(4);
  int counter = 0;
  std::int64_t recorded = 0;
  for (int round = 0; round < 200; ++round) {
    std::array<int, 2> ends{};
    REQUIRE(::pipe2(ends.data(), O_CLOEXEC) == 0);
    const Fd from(ends[0]);
    const pid_t child = ::fork();
    REQUIRE(child >= 0);
    if (child == 0) edit_for_ever(*this, counter, ends[1]);
    ::close(ends[1]);
    // The first rounds also hit the start of the helper and the creation of the store.
    char first = 0;
    int acknowledged = round < 20 ? 0 : static_cast<int>(::read(from.get(), &first, 1));
    std::vector<pid_t> victims = descendants_of(child);
    victims.insert(victims.begin(), child);
    std::this_thread::sleep_for(std::chrono::microseconds(random() % 4000));
    for (const pid_t victim : victims) ::kill(victim, SIGKILL);
    int status = 0;
    ::waitpid(child, &status, 0);
    REQUIRE(WIFSIGNALED(status));
    REQUIRE(eventually(all_gone));
    acknowledged += static_cast<int>(must(read_all(from.get(), 1 << 20)).size());

    counter += acknowledged;
    const std::string text = scratch.read("ws/file");
    if (text != text_of(counter)) ++counter;
    REQUIRE((text == text_of(counter)));
    std::int64_t calls = 0;
    for (const SessionInfo& session : must(runtime().list_sessions())) calls += session.calls;
    bundle.reset();
    REQUIRE(calls - recorded >= acknowledged);
    recorded = calls;
  }
  CHECK(recorded >= 180);
}

}  // namespace
}  // namespace beneath::test
