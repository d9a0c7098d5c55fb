#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "common/base/error.hpp"
#include "common/git/config.hpp"
#include "common/protect/protection.hpp"
#include "common/protect/table.hpp"

namespace beneath {

// Builds the table from the disk, and notes what it looked at. The root's repository and its submodules are scanned at
// once; any other is added when a path leads through it, so that no tree is ever walked.
class Scanner {
 public:
  // `other_trees` are the further places that a command can write and that outlast it. Fails only for a bad glob.
  static Result<Scanner> make(Protection protection, std::vector<std::string> other_trees);

  const Table& table() const { return table_; }
  // Scans, unless nothing that the table was built from has changed.
  void refresh();
  bool is_input(std::string_view path) const { return inputs_.contains(path); }
  // Adds the checkouts and git directories in which the directory lies.
  void look_along(std::string_view directory);
  // Those that it has met since the last call which lack only a valid HEAD to be repositories.
  std::vector<std::string> take_near_repositories() { return std::exchange(near_repositories_, {}); }
  // Adds a checkout, which need not exist yet. `git_dir` is as a pointer spells it.
  void add_checkout(const std::string& checkout, const std::string& git_dir);
  // The record of a worktree that a command has made is the command's, wherever it leads.
  void disown_record(std::string record) { made_records_.insert(std::move(record)); }

  // What the root's repository or the user's config has git run, by a relative path, in every checkout that goes by it.
  const std::vector<NamedFile>& travelling() const { return travelling_; }
  bool user_config_travels() const;
  // The entries of the files that the root's config includes.
  const std::vector<git::ConfigEntry>& included() const { return included_; }

 private:
  using Stamp = std::array<std::int64_t, 4>;
  struct Input {
    Stamp stamp;
    bool with_content;
  };
  struct Config {
    std::vector<NamedFile> named;
    std::optional<std::string> worktree;
  };

  Scanner() = default;
  void scan();
  Stamp stamp_of(const std::string& path, bool with_content);
  mode_t watch(const std::string& path, bool with_content = false);
  void note_unreadable(const std::string& path, int cause);
  std::vector<std::string> list(const std::string& directory, unsigned char type);
  std::string pin_route(const std::string& path, const Pin& like);
  std::string pin(const std::string& path, Pin like);
  void pin_hooks(const std::string& directory, bool removable);
  void pin_listed(const std::string& directory, std::string_view pattern, const std::string& except);
  void pin_named(const NamedFile& file, const std::string& base, bool removable);
  void read_config(const std::string& file, int depth, Config& config);
  Config config_of(const std::string& git_dir);
  void add_git_dir(const std::string& git_dir);
  void add_records(const std::string& git_dir);
  void add_submodules(const std::string& directory);
  bool is_own(std::string_view git_dir) const { return git_dir == table_.git_dir || git_dir == table_.common_dir; }

  Protection protection_;
  Table table_;
  Table::ByPath<Input> inputs_;
  bool doubtful_ = true;  // An input could change again without a new stamp.
  std::string scope_;     // The directory in which nothing can be told if what is being read cannot be.
  std::string looked_along_;
  std::vector<NamedFile> travelling_;
  std::vector<git::ConfigEntry> included_;
  std::vector<std::string> near_repositories_;
  std::set<std::string> made_records_;
};

}  // namespace beneath
