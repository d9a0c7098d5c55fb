#include <sched.h>
#include <sys/mount.h>
#include <sys/resource.h>

#include "common/base/file.hpp"
#include "common/base/text.hpp"
#include "tests/files/executor.hpp"

namespace beneath::test {
namespace {

void check_failed_writes(const Executor& tools, Code expected) {
  const std::string large(1 << 20, 'x');
  REQUIRE(tools.write("f", "old").code == Code::ok);
  CHECK(tools.write("f", large).code == expected);
  CHECK(tools.edit("f", "old", large).code == expected);
  CHECK(tools.write("new", large).code == expected);
  CHECK(tools.read("f").content == "old");
  CHECK(tools.call({.op = FileOp::list_dir, .path = "."}).content == "f");
}

// In namespaces of the calling process's own.
void mount_small_disk(const std::string& path) {
  const std::string uid = cat("0 ", ::getuid(), " 1");
  const std::string gid = cat("0 ", ::getgid(), " 1");
  const auto set = [](const char* name, std::string_view text) {
    const auto file = open_at(AT_FDCWD, cat("/proc/self/", name), O_WRONLY);
    return file && write_all(file->get(), text);
  };
  if (::unshare(CLONE_NEWUSER | CLONE_NEWNS) != 0 || !set("setgroups", "deny") || !set("uid_map", uid) ||
      !set("gid_map", gid) || ::mount("small", path.c_str(), "tmpfs", 0, "size=256k") != 0) {
    ::_exit(99);
  }
}

TEST_CASE("a full disk, or a limit on file size, leaves the old content and no litter") {
  const Scratch scratch;
  check_failed_writes(Executor(scratch, [&] { mount_small_disk(scratch.root); }), Code::no_space);
  const rlimit limit{1 << 16, 1 << 16};
  check_failed_writes(Executor(scratch, [&] { ::setrlimit(RLIMIT_FSIZE, &limit); }), Code::too_large);
}

TEST_CASE("a search that runs out of descriptors says so, rather than finding less") {
  const Scratch scratch;
  std::string path = "ws";
  for (int depth = 0; depth < 100; ++depth, path += "/a") scratch.write(path + "/z/f", "text");
  const rlimit limit{48, 48};
  const FileReply reply = Executor(scratch, [&] {
                            cpu_set_t one{};
                            CPU_SET(::sched_getcpu(), &one);
                            ::sched_setaffinity(0, sizeof one, &one);
                            ::setrlimit(RLIMIT_NOFILE, &limit);
                          }).grep("text");
  CHECK(reply.error_number == EMFILE);
  CHECK(fact(Executor(scratch).grep("text"), "matches") == 100);
}

TEST_CASE("a 2 GiB file with a line nearly as long is read and searched in under 64 MiB") {
  const Scratch scratch;
  scratch.write("ws/huge", repeated("text\n", 2000));
  scratch.write("ws/small", "quick");
  const Fd file = must(open_at(AT_FDCWD, scratch.root + "/huge", O_WRONLY | O_APPEND));
  REQUIRE(::ftruncate(file.get(), 2LL << 30) == 0);  // A hole, which takes no disk.
  must(write_all(file.get(), " needle ends it\nlast\n"));
  const Executor tools(scratch);

  CHECK(fact(tools.read("huge", 2001), "truncated") == 1);
  CHECK(tools.read("huge", 2002).content == "last\n");
  const FileReply found =
      tools.call({.op = FileOp::grep, .path = ".", .pattern = "ne+dle e.*t$", .context = 1, .use_regex = true});
  CHECK(found.content.starts_with("huge-2000- text\nhuge:2001: [...]"));
  CHECK(found.content.ends_with(" needle ends it\nhuge-2002- last"));
  // A sanitizer has memory of its own.
  if (std::string_view(BENEATH_SANITIZER_FLAG).empty()) CHECK(tools.peak_memory() < (64 << 20));

  // Such a search holds up no other call, and stops when told to.
  tools.send({.id = 1, .op = FileOp::grep, .path = ".", .pattern = R"(\d\d)", .use_regex = true});
  tools.send({.id = 2, .op = FileOp::read_file, .path = "small"});
  CHECK(tools.receive().id == 2);
  tools.send({.id = 1, .op = FileOp::cancel});
  CHECK(tools.receive().code == Code::cancelled);
}

}  // namespace
}  // namespace beneath::test
