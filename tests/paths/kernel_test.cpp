#include <linux/openat2.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <random>
#include <thread>

#include "common/base/file.hpp"
#include "common/base/path.hpp"
#include "common/base/text.hpp"
#include "tests/paths/answer.hpp"

namespace beneath::test {
namespace {

// Directories, files and links with few names, in the workspace and beside it, so that random paths often resolve.
class RandomTree : public Scratch {
 public:
  explicit RandomTree(unsigned seed) : random_(seed) {
    std::vector<std::string> directories{root, root, root, outside};
    for (int i = 0; i < 40; ++i) {
      const std::string place = join_path(pick(directories), pick({"a", "b", "c", "d"}));
      if (exists(place)) continue;
      const auto kind = random_() % 5;
      if (kind == 0) {
        write(place, "");
      } else if (kind <= 2) {
        symlink(path(3, is_within(root, place)), place);
      } else {
        mkdir(place);
        directories.push_back(place);
      }
    }
  }

  std::string path(unsigned most, bool may_climb = true) {
    std::string text = pick({"", "", "", "", "", "", "./", root + "/", outside + "/"});
    if (may_climb && text.empty()) text = pick({"", "", "", "", "../ws/", "../out/"});
    for (auto count = 1 + random_() % most; count-- > 0;) {
      text += pick({"a", "a", "b", "b", "c", "d", ".", may_climb ? ".." : "c"});
      text += count > 0 ? pick({"/", "/", "/", "//"}) : pick({"", "", "", "", "/"});
    }
    return text;
  }

 private:
  std::string pick(const std::vector<std::string>& choices) { return choices[random_() % choices.size()]; }
  std::mt19937 random_;
};

// In the form of answer(), with "escape" for both ways of leaving.
std::string kernel_answer(const std::string& root, const std::string& path, int flags) {
  const auto opened = open_at(AT_FDCWD, path.starts_with('/') ? path : cat(root, '/', path), flags, 0600);
  if (!opened) return std::string(name_of(opened.error().code));
  const std::string place = must(read_link(AT_FDCWD, path_of_fd(opened->get())));
  const auto relative = relative_to(root, place);
  return relative ? cat('=', *relative) : "escape";
}

bool is_escape(std::string_view code) { return code == "outside_workspace" || code == "symlink_escape"; }

TEST_CASE("the normalizer agrees with the kernel on random trees") {
  std::map<std::string, int> seen;
  for (unsigned seed = 0; seed < 60; ++seed) {
    RandomTree tree(seed);
    const WorkspaceSandbox sandbox = sandbox_of(tree);
    const Fd root = must(open_at(AT_FDCWD, tree.root, O_PATH));
    for (int i = 0; i < 500; ++i) {
      const std::string path = tree.path(4);
      const bool as_directory = i % 3 == 0;
      const std::string ours = answer(sandbox, path, as_directory ? Operation::chdir : Operation::read);
      const std::string kernels = kernel_answer(tree.root, path, O_PATH | (as_directory ? O_DIRECTORY : 0));
      INFO("seed ", seed, ", path ", path, ": ", ours, " and ", kernels);
      ++seen[ours.starts_with('=') ? "ok" : ours];
      if (!is_escape(ours)) {
        REQUIRE(ours == kernels);
        continue;
      }
      // The kernel must agree that it leaves. Where it comes back, that is by the detour that we refuse on purpose.
      const bool leaves = !open_resolved(root.get(), path.c_str(), O_PATH, 0, RESOLVE_BENEATH) && errno == EXDEV;
      REQUIRE(leaves);
      if (!kernels.starts_with('=')) continue;
      ++seen["detour"];
      Trace trace;
      (void)sandbox.check(path, Operation::read, &trace);
      std::string texts = path;
      for (const Trace::Step& step : trace.steps) texts += step.target;
      REQUIRE(contains(texts, ".."));
    }
  }
  for (const char* kind :
       {"ok", "outside_workspace", "symlink_escape", "not_found", "not_a_directory", "symlink_loop"}) {
    INFO(kind);
    CHECK(seen[kind] > 300);
  }
  CHECK(seen["detour"] * 20 < seen["ok"]);
}

TEST_CASE("a new file lands where the normalizer said") {
  int created = 0;
  for (unsigned seed = 100; seed < 180; ++seed) {
    RandomTree tree(seed);
    const WorkspaceSandbox sandbox = sandbox_of(tree);
    for (int i = 0; i < 200; ++i) {
      const std::string path = tree.path(3);
      const auto checked = sandbox.check(path, Operation::write);
      if (!checked || checked->kind() != FileKind::missing) continue;
      INFO("seed ", seed, ", path ", path);
      tree.mkdir(cat("ws/", parent_of(checked->relative())));
      REQUIRE(kernel_answer(tree.root, path, O_WRONLY | O_CREAT) == "=" + checked->relative());
      REQUIRE(::unlink(join_path(tree.root, checked->relative()).c_str()) == 0);
      ++created;
    }
  }
  CHECK(created > 500);
}

// Another process, which exchanges two entries for as long as this object lives.
class Swapper {
 public:
  Swapper(int directory, const char* first, const char* second) : pid_(::fork()) {
    REQUIRE(pid_ >= 0);
    if (pid_ > 0) return;
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    while (::renameat2(directory, first, directory, second, RENAME_EXCHANGE) == 0) {
    }
    ::_exit(1);
  }
  Swapper(Swapper&&) = delete;
  ~Swapper() {
    ::kill(pid_, SIGKILL);
    ::waitpid(pid_, nullptr, 0);
  }

 private:
  pid_t pid_;
};

TEST_CASE("a directory swapped for a link after the check never leads outside") {
  const Scratch scratch;
  scratch.write("ws/dir/file", "inside");
  scratch.write("out/file", "outside");
  scratch.symlink("../out", "ws/link");
  const WorkspaceSandbox sandbox = sandbox_of(scratch);
  const Fd root = must(open_at(AT_FDCWD, scratch.root, O_PATH));
  const Swapper swapper(root.get(), "dir", "link");

  using Open = Result<Fd> (*)(int, const std::string&, int, mode_t);
  // On a busy machine the swap seldom falls between the two steps, so it goes on until `sign` of that has been seen.
  const auto race = [&](Open open, const std::string& sign) {
    std::map<std::string, int> reached;
    for (int i = 0; i < 100'000 || (!reached.contains(sign) && i < 20'000'000); ++i) {
      const auto checked = sandbox.check("dir/file", Operation::read);
      if (!checked) continue;
      const auto file = open(root.get(), checked->relative(), O_RDONLY, 0);
      ++reached[file ? must(read_all(file->get(), 100)) : "refused"];
    }
    return reached;
  };
  auto control = race(open_at, "outside");
  auto ours = race(open_beneath, "refused");
  MESSAGE("check then open got out ", control["outside"], " times; openat2 refused ", ours["refused"], " swaps");
  CHECK(control["outside"] > 0);
  CHECK(ours["inside"] > 0);
  CHECK(ours["refused"] > 0);
  CHECK(ours["outside"] == 0);
}

TEST_CASE("a directory moved during the walk does not let it climb out") {
  const Scratch scratch;
  scratch.mkdir("ws/a/b/c");
  scratch.mkdir("ws/top");
  scratch.symlink("decoy", "link");
  const WorkspaceSandbox sandbox = sandbox_of(scratch);
  const Fd root = must(open_at(AT_FDCWD, scratch.root, O_PATH));
  const Swapper swapper(root.get(), "a/b/c", "top");
  // From "top", two steps up would find the link beside the workspace.
  int misled = 0;
  for (int i = 0; i < 20'000; ++i) {
    const std::string ours = answer(sandbox, "a/b/c/../../link", Operation::write);
    misled += ours != "=a/link" && ours != "busy";
  }
  CHECK(misled == 0);
}

TEST_CASE("one sandbox serves many threads") {
  const Scratch scratch;
  const WorkspaceSandbox sandbox = sandbox_of(scratch);
  std::array<int, 4> right{};
  std::vector<std::jthread> threads;
  threads.reserve(right.size());
  for (int& count : right) {
    threads.emplace_back([&] {
      for (int i = 0; i < 500; ++i) {
        count += answer(sandbox, "a/new", Operation::write) == "=a/new" &&
                 answer(sandbox, ".envrc", Operation::write) == "protected_path";
      }
    });
  }
  threads.clear();
  for (const int count : right) CHECK(count == 500);
}

}  // namespace
}  // namespace beneath::test
