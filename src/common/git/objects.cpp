#include "common/git/objects.hpp"

#include <sha1.h>

#include <array>

#include "common/base/file.hpp"
#include "common/base/hash.hpp"
#include "common/base/path.hpp"
#include "common/base/text.hpp"
#include "common/git/bytes.hpp"

namespace beneath::git {
namespace {

constexpr std::size_t kMaxDirectories = 16;
constexpr std::size_t kMaxPacks = 128;  // Each takes two descriptors.

std::optional<Object> read_loose(const std::string& directory, const std::string& id) {
  const auto file =
      open_at(AT_FDCWD, cat(directory, '/', id.substr(0, 2), '/', id.substr(2)), O_RDONLY | O_NONBLOCK | O_NOCTTY);
  const auto whole = file ? inflate_at(file->get(), 0, kMaxObjectBytes) : std::nullopt;
  if (!whole) return std::nullopt;
  return Object{whole->substr(0, whole->find(' ')), whole->substr(whole->find('\0') + 1)};
}

std::vector<Pack> open_packs(const std::vector<std::string>& directories) {
  std::vector<Pack> packs;
  for (const std::string& directory : directories) {
    for (const DirEntry& entry : list_directory(AT_FDCWD, directory + "/pack").value_or(std::vector<DirEntry>{})) {
      if (!entry.name.ends_with(".idx") || packs.size() == kMaxPacks) continue;
      auto pack = Pack::open(cat(directory, "/pack/", entry.name.substr(0, entry.name.rfind('.'))));
      if (pack) packs.push_back(std::move(*pack));
    }
  }
  return packs;
}

}  // namespace

std::string object_id(std::string_view type, std::string_view content, std::size_t id_length) {
  const std::string whole = cat(type, ' ', content.size(), '\0', content);
  std::array<char, SHA1_DIGEST_STRING_LENGTH> digits{};
  if (id_length != digits.size() - 1) return sha256_hex(whole);
  return ::SHA1Data(reinterpret_cast<const std::uint8_t*>(whole.data()), whole.size(), digits.data());
}

ObjectStore::ObjectStore(const std::string& common_dir) { add_directory(common_dir + "/objects"); }

void ObjectStore::add_directory(const std::string& objects) {
  if (directories_.size() == kMaxDirectories) return;
  directories_.push_back(objects);
  const std::string alternates = read_file(AT_FDCWD, objects + "/info/alternates", 1 << 16).value_or("");
  for (const std::string_view line : split(alternates, '\n')) add_directory(join_path(objects, line));
}

std::optional<Object> ObjectStore::read(const std::string& id) {
  if ((id.size() != 40 && id.size() != 64) || id.find_first_not_of("0123456789abcdef") != std::string::npos) {
    return std::nullopt;
  }
  const auto is_genuine = [&](const std::optional<Object>& object) {
    return object && object_id(object->type, object->content, id.size()) == id;
  };
  for (const std::string& directory : directories_) {
    if (auto object = read_loose(directory, id); is_genuine(object)) return object;
  }
  if (!packs_) packs_ = open_packs(directories_);
  for (Pack& pack : *packs_) {
    if (auto object = pack.read(id); is_genuine(object)) return object;
  }
  return std::nullopt;
}

std::optional<Commit> ObjectStore::commit(const std::string& id) {
  const auto object = read(id);
  if (!object || (object->type != "commit" && object->type != "tag")) return std::nullopt;
  Commit commit;
  for (Bytes lines(object->content);;) {
    const std::string_view field = lines.until(' ');
    if (field != "tree" && field != "parent" && field != "object") return commit;
    (field == "tree" ? commit.tree : commit.parents.emplace_back()) = ascii_lower(lines.until('\n'));
  }
}

std::optional<TreeEntry> ObjectStore::entry(const std::string& tree, std::string_view name) {
  const auto object = read(tree);
  if (!object || object->type != "tree") return std::nullopt;
  for (Bytes entries(object->content); entries.left() > 0;) {
    const std::string_view mode = entries.until(' ');
    const bool found = entries.until('\0') == name;
    const std::string_view id = entries.take(tree.size() / 2);
    if (found) return TreeEntry{parse_number<mode_t>(mode, 8).value_or(0), to_hex(id)};
  }
  return TreeEntry{};
}

}  // namespace beneath::git
