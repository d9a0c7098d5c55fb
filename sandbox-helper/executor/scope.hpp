#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "sandbox-helper/executor/file_call.hpp"
#include "sandbox-helper/executor/findings.hpp"

namespace beneath::executor {

// Which entries of one directory git sees. Cheap to copy, and safe for concurrent use.
// Paths are from the root. A directory's `prefix` is its path and a slash, or empty for the root.
class Scope {
 public:
  // The scope of the root, before entering it.
  Scope(const FileCall& call, Findings& findings);

  // Takes in the directory's own `.git` and `.gitignore`. The flags say whether they are worth looking for.
  void enter(int directory, const std::string& prefix, bool has_git, bool has_gitignore);
  bool shows_file(std::string_view path) const;
  // The scope of a subdirectory, before entering it; nothing if git sees nothing there.
  std::optional<Scope> below(std::string_view path) const;
  // The same for one that the caller asked for by name: if git ignores it, all of it is shown.
  Scope below_named(std::string_view path) const;

 private:
  enum class Shows : std::uint8_t { unignored, tracked, everything };
  class Repository;
  struct Layer;

  bool ignores(std::string_view path, bool is_directory) const;
  void add_layer(std::string_view rules, std::size_t prefix_size);
  void start_repository(const std::string& prefix, const std::optional<std::string>& git_dir);
  std::string read_rules(Result<std::string> text, std::string_view path) const;

  const FileCall* call_;
  Findings* findings_;
  std::shared_ptr<Repository> repository_;
  std::shared_ptr<const Layer> innermost_;
  Shows shows_ = Shows::unignored;
};

}  // namespace beneath::executor
