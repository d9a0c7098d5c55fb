#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/git/pack.hpp"

// Ids are hexadecimal, and their length says whether they are SHA-1 or SHA-256.
namespace beneath::git {

std::string object_id(std::string_view type, std::string_view content, std::size_t id_length);

struct Commit {
  std::string tree;  // Empty for a tag, whose one parent is what it names.
  std::vector<std::string> parents;
};

struct TreeEntry {
  mode_t mode = 0;  // 0 for a name that the tree does not have.
  std::string id;
  bool operator==(const TreeEntry&) const = default;
};

// A repository's objects, which a sandbox may have forged. It gives only what hashes back to the id that is asked for,
// and heeds no graft, replacement or config.
class ObjectStore {
 public:
  explicit ObjectStore(const std::string& common_dir);

  bool has(const std::string& id) { return read(id).has_value(); }
  std::optional<Commit> commit(const std::string& id);
  std::optional<TreeEntry> entry(const std::string& tree, std::string_view name);

 private:
  void add_directory(const std::string& objects);
  std::optional<Object> read(const std::string& id);

  std::vector<std::string> directories_;
  std::optional<std::vector<Pack>> packs_;  // Opened when an object is first found not to be loose.
};

}  // namespace beneath::git
