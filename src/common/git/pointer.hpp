#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// The one-line files by which git finds its directories (gitrepository-layout(5)).
namespace beneath::git {

enum class Pointer : std::uint8_t {
  git_dir,     // ".git" in a checkout.
  common_dir,  // "commondir" in the record of a linked worktree.
  checkout,    // "gitdir" there, which leads back to the checkout's ".git".
};

constexpr std::size_t kMaxPointerBytes = 8192;

// The path that the text holds, which is relative to the file's directory unless it is absolute.
std::optional<std::string_view> parse_pointer(Pointer kind, std::string_view text);
// The same for the file of that kind in `directory`, joined to it. Links and ".." are left as they are.
std::optional<std::string> read_pointer(Pointer kind, const std::string& directory);

}  // namespace beneath::git
