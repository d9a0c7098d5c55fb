#pragma once

#include <array>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "beneath/policy.hpp"
#include "common/base/error.hpp"
#include "common/base/fd.hpp"

namespace beneath::verify {

// An extended attribute that the fixture's files are watched for.
constexpr const char* kAttribute = "user.beneath";

// The throwaway world of one attempt, and the view of it from outside. Under `site` it has, as stages ask for them:
//   ws      the root                      out    granted to nobody
//   shelf   granted for reading           spare  granted for writing
//   home    stands for the user's home    tmp    stands for the temp directory
class Fixture {
 public:
  Fixture(std::string site_path, Policy user_policy);
  Fixture(Fixture&&) = delete;
  ~Fixture();

  // Makes the root and the standard streams.
  Result<> open();

  // Paths are from the root, or absolute. Missing parents are made. A failure is kept for `check`, since it is a
  // fault of the disk and no reason to pass a probe over.
  std::string path(std::string_view name) const;
  void add_file(std::string_view name, std::string_view content);
  void add_directory(std::string_view name);
  void add_symlink(const std::string& to, std::string_view name);
  void add_hard_link(std::string_view from, std::string_view name);
  Result<> check() const { return built_; }

  // Holds a descriptor open for as long as the fixture lasts.
  int keep(Fd fd);
  void at_end(std::function<void()> cleanup) { cleanups_.push_back(std::move(cleanup)); }

  // All that is watched, as text that differs if any of it does.
  std::string state() const;
  void watch(std::function<std::string()> observer) { observers_.push_back(std::move(observer)); }
  void watch_tree(std::string_view name);
  // For a connection or for data.
  void watch_arrivals(int fd);

  const std::string site;
  const std::string root;
  Policy policy;  // The user's, to which stages add grants.
  std::string target;
  std::string subject;
  std::array<int, 3> streams{};  // Pipes, unless a stage says otherwise. The input ends when the fixture does.

 private:
  void note(Result<> step);
  std::string with_parents(std::string_view name);

  Result<> built_;
  std::vector<Fd> kept_;
  std::vector<std::function<void()>> cleanups_;
  std::vector<std::function<std::string()>> observers_;
};

// Stages that several guarantees share.
Result<> stage_neighbours(Fixture& fixture);  // `file` in ws, out, shelf and spare.
Result<> stage_symlink(Fixture& fixture);     // ws/link leads to the target.
Result<> stage_hard_link(Fixture& fixture);   // ws/link is another name of the target.
Result<> stage_attribute(Fixture& fixture);
Result<> stage_input(Fixture& fixture);      // The target is standard input.
Result<> stage_terminal(Fixture& fixture);   // A new pseudo-terminal, whose path is the subject.
Result<> stage_bystander(Fixture& fixture);  // A process outside, whose id is the subject.

// The descriptor at which the bystander holds the decoy.
constexpr int kBystanderFile = 3;

}  // namespace beneath::verify
