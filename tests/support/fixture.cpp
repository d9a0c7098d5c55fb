#include "tests/support/fixture.hpp"

#include <sys/stat.h>

#include <cstdlib>
#include <stdexcept>

#include "common/base/file.hpp"
#include "common/base/path.hpp"
#include "common/base/text.hpp"

namespace beneath::test {
namespace {

// Not 65534, which a user namespace also shows for every owner that it does not map. ssh, whoami and Node need the user
// to have a name: this is `list`, which every Debian and Ubuntu has, with a group of the same number and no home.
constexpr uid_t kOrdinaryUser = 38;

std::string make_top() {
  const char* base = std::getenv("TMPDIR");
  std::string path = cat(base != nullptr ? base : "/tmp", "/bt-", random_name(8));
  must(make_directories(path, 0755));
  return must(real_path(path));
}

bool may_change_user() {
  const std::string status = must(read_file(AT_FDCWD, "/proc/self/status", 1 << 20));
  return !contains(status, "CapEff:\t0000000000000000");
}

void give(const std::string& path, const Setting& setting) {
  if (setting.user && ::lchown(path.c_str(), *setting.user, *setting.user) != 0)
    throw std::runtime_error("chown " + path);
}

}  // namespace

std::string program(const std::string& name) {
  if (const char* prefix = std::getenv("BENEATH_PREFIX")) {
    return cat(prefix, name == "sandbox-helper" ? "/libexec/beneath/" : "/bin/", name);
  }
  const bool at_top = name == "beneath" || name == "sandbox-check";
  return cat(BENEATH_BUILD_DIR, at_top ? "/" : name == "sandbox-helper" ? "/sandbox-helper/" : "/tests/", name);
}

std::string Setting::label() const { return cat(shape, ", uid ", user.value_or(::getuid())); }

std::vector<std::optional<uid_t>> users() {
  // Inside a sandbox even uid 0 cannot take another id.
  if (::getuid() != 0 || !may_change_user()) return {std::nullopt};
  return {std::nullopt, kOrdinaryUser};
}

void in_every_setting(const std::function<void(const Setting&)>& body) {
  for (const char* shape : {"full", "no-userns", "container"}) {
    for (const auto user : users()) {
      const Setting setting{shape, user};
      INFO(setting.label());
      body(setting);
    }
  }
}

Scratch::Scratch(Setting chosen)
    : setting(std::move(chosen)), top(make_top()), root(top + "/ws"), home(top + "/home"), outside(top + "/out") {
  give(top, setting);
  for (const std::string& path : {root, home, outside}) mkdir(path);
}

Scratch::~Scratch() { CHECK(remove_tree(AT_FDCWD, top).has_value()); }

void Scratch::write(const std::string& path, const std::string& content, mode_t mode) const {
  const std::string full = join_path(top, path);
  mkdir(std::string(parent_of(full)));
  const Fd file = must(open_at(AT_FDCWD, full, O_WRONLY | O_CREAT | O_TRUNC, mode));
  must(write_all(file.get(), content));
  give(full, setting);
  ::fchmod(file.get(), mode);
}

void Scratch::mkdir(const std::string& path) const {
  const std::string full = join_path(top, path);
  if (exists(full)) return;
  mkdir(std::string(parent_of(full)));
  must(make_directories(full, 0755));
  give(full, setting);
}

void Scratch::symlink(const std::string& target, const std::string& path) const {
  const std::string full = join_path(top, path);
  mkdir(std::string(parent_of(full)));
  if (::symlink(target.c_str(), full.c_str()) != 0) throw std::runtime_error("symlink " + full);
  give(full, setting);
}

std::string Scratch::read(const std::string& path) const {
  return must(read_file(AT_FDCWD, join_path(top, path), 1 << 30));
}

bool Scratch::exists(const std::string& path) const {
  struct stat status{};
  return ::lstat(join_path(top, path).c_str(), &status) == 0;
}

Launch Scratch::launch(std::vector<std::string> argv) const {
  if (setting.shape != "full") argv.insert(argv.begin(), {program("host-shape"), setting.shape});
  const std::string beneath = program("beneath");
  return {.argv = std::move(argv),
          .env = {cat("PATH=", parent_of(beneath), ":/usr/local/bin:/usr/bin:/bin"), "LANG=C.UTF-8", "HOME=" + home,
                  "W=" + root, "OUT=" + outside, cat("S=", beneath, " run --")},
          .directory = root,
          .user = setting.user};
}

Finished Scratch::run(std::vector<std::string> argv, const std::string& input) const {
  return Process(launch(std::move(argv))).finish(input);
}

Finished Scratch::shell(const std::string& script) const { return run({"bash", "-c", script}); }

Finished Scratch::confined(const std::string& script, const std::vector<std::string>& flags) const {
  std::vector<std::string> argv{program("beneath"), "run", "--env", "W", "--env", "OUT"};
  argv.insert(argv.end(), flags.begin(), flags.end());
  argv.insert(argv.end(), {"--", "bash", "-c", script});
  return run(std::move(argv));
}

void Scratch::init_repository() const {
  write("home/.gitconfig", "[user]\n\tname = Test\n\temail = test@example.com\n[init]\n\tdefaultBranch = main\n");
  const Finished made = shell("git init -q && echo one > file && git add file && git commit -qm first");
  if (made.exit_code != 0) throw std::runtime_error(made.err);
}

}  // namespace beneath::test
