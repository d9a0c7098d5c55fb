#pragma once

#include <map>
#include <string>

#include "sandbox-helper/executor/ignore_rules.hpp"

namespace beneath::journal {

// Tells what git ignores, by the rules as they were when a directory was first asked about. It decides only what is
// summed up and what is dropped first.
class IgnoredPaths {
 public:
  enum class Verdict : std::uint8_t { no, itself, with_its_directory };

  explicit IgnoredPaths(std::string root) : root_(std::move(root)) {}
  Verdict judge(std::string_view path, bool is_directory);

 private:
  struct Directory {
    const Directory* above = nullptr;
    std::size_t length = 0;  // Of its path.
    bool ignored = false;
    bool is_gits = false;
    std::vector<executor::IgnoreRules> rules;  // None or one.
  };
  const Directory& directory(std::string_view path);
  static bool is_ignored_in(const Directory& parent, std::string_view path, bool is_directory);

  std::string root_;
  std::map<std::string, Directory, std::less<>> known_;
};

}  // namespace beneath::journal
