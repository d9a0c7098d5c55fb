#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "launcher/policy/view.hpp"

// Finding and reading the user's files.
namespace beneath::carry {

constexpr std::size_t kMaxFileBytes = 8 << 20;

struct Source {
  std::string path;  // With no links in it.
  std::string text;
  std::vector<DirEntry> entries;
  bool is_directory = false;
  bool is_program = false;
};

// Nothing if there is no such file. An error if it cannot be read, or only through a link that a sandbox could have
// made; its message completes "it is left out, since".
std::optional<Result<Source>> read_source(const policy::View& view, const std::string& path);
// A file of the private home, with no link followed.
std::optional<std::string> read_private(const Spec& spec, std::string_view path);
// The path as a person would spell it, with "~".
std::string shown(std::string_view path);

// Tells what is not in a directory with one listing, which is quicker than a call for each of many names.
class Listings {
 public:
  // False only if the first component of `relative` is surely missing.
  bool may_have(const std::string& directory, std::string_view relative);

 private:
  std::map<std::string, std::optional<std::vector<DirEntry>>> known_;
};

}  // namespace beneath::carry
