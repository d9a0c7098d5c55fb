#pragma once

#include <doctest/doctest.h>

#include <functional>
#include <ostream>
#include <string>
#include <vector>

#include "tests/support/process.hpp"

namespace beneath::test {

// "beneath", "sandbox-check", "sandbox-helper" or a program built under tests/. Taken from $BENEATH_PREFIX, where
// scripts/test installs them for every user to reach, or else from the build directory.
std::string program(const std::string& name);

// Who runs a command, and on what kind of host.
struct Setting {
  std::string shape = "full";
  std::optional<uid_t> user;  // Nothing for the user who runs the tests.
  std::string label() const;
};
// The user who runs the tests and, if that is root, an ordinary one too.
std::vector<std::optional<uid_t>> users();
// Calls `body` for each of those users on the shapes full, no-userns and container.
void in_every_setting(const std::function<void(const Setting&)>& body);

// A throwaway directory with a workspace, a home and a directory outside both, all owned by the setting's user.
class Scratch {
 public:
  explicit Scratch(Setting setting = {});
  Scratch(Scratch&&) = delete;
  ~Scratch();

  // Paths below are from `top`, or absolute. Missing parents are made.
  void write(const std::string& path, const std::string& content, mode_t mode = 0644) const;
  void mkdir(const std::string& path) const;
  void symlink(const std::string& target, const std::string& path) const;
  std::string read(const std::string& path) const;
  bool exists(const std::string& path) const;  // Without following a last link.

  // As the setting's user and on its shape, in the workspace, with HOME the scratch home, and with W, OUT and S set to
  // the workspace, the outside directory and "beneath run --". `beneath` and `sandbox-check` are on the PATH.
  Launch launch(std::vector<std::string> argv) const;
  Finished run(std::vector<std::string> argv, const std::string& input = "") const;
  Finished shell(const std::string& script) const;
  // The script under `beneath run FLAGS`, with W and OUT passed in.
  Finished confined(const std::string& script, const std::vector<std::string>& flags = {}) const;
  // Makes the workspace a repository with one commit, and gives the home a git identity.
  void init_repository() const;

  const Setting setting;
  const std::string top;
  const std::string root;     // top/ws
  const std::string home;     // top/home
  const std::string outside;  // top/out
};

inline bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

}  // namespace beneath::test

// Checks the exit code, and shows the output if it is another.
#define CHECK_EXIT(finished, code)                         \
  do {                                                     \
    const ::beneath::test::Finished& checked = (finished); \
    INFO(checked.out, checked.err);                        \
    CHECK(checked.exit_code == (code));                    \
  } while (false)
