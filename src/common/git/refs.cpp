#include "common/git/refs.hpp"

#include <dirent.h>

#include <algorithm>

#include "common/base/file.hpp"
#include "common/base/path.hpp"
#include "common/base/text.hpp"
#include "common/git/bytes.hpp"
#include "common/git/layout.hpp"

namespace beneath::git {
namespace {

Result<std::vector<DirEntry>> list_if_present(const std::string& directory) {
  auto entries = list_directory(AT_FDCWD, directory);
  const bool absent = !entries && (entries.error().error_number == ENOENT || entries.error().error_number == ENOTDIR);
  return absent ? std::vector<DirEntry>{} : entries;
}

// Git follows a symbolic ref to any file in its directory, and on through any link there.
bool is_ref_name(std::string_view target) { return target.starts_with("refs/") || target == "HEAD"; }

class TipReader {
 public:
  explicit TipReader(const ReadFile& read) : read_(read) {}

  Result<> read_git_dir(const std::string& git_dir) {
    const auto entries = TRY(list_if_present(git_dir));
    for (const DirEntry& entry : entries) {
      const std::string name = fold_case(entry.name);
      const std::string path = join_path(git_dir, entry.name);
      if (name.ends_with("head") || name == "merge_autostash" || name == "packed-refs") TRY(read_text(path));
      if (name == "refs") TRY(read_loose(path));
      if (name == "logs") TRY(read_text(path + "/refs/stash"));
      if (name != "reftable") continue;
      const std::string tables = TRY(read_(path + "/tables.list"));
      if (tables.find('/') != std::string::npos) return fail(Code::io_error, cat(path, " lists a table outside it"));
      for (const std::string_view table : split(tables, '\n')) {
        const std::string file = cat(path, '/', table);
        if (!read_table(TRY(read_(file)))) return fail(Code::io_error, cat(file, " is not laid out as git does it"));
      }
    }
    return {};
  }

  std::set<std::string> tips;

 private:
  using Offsets = std::set<std::uint64_t>;

  Result<> read_loose(const std::string& directory) {
    const auto entries = TRY(list_if_present(directory));
    for (const DirEntry& entry : entries) {
      const std::string path = join_path(directory, entry.name);
      TRY(entry.type == DT_DIR ? read_loose(path) : read_text(path));
    }
    return {};
  }

  Result<> read_text(const std::string& path) {
    const std::string text = TRY(read_(path));
    if (text.starts_with("ref:") && !is_ref_name(trim(std::string_view(text).substr(4)))) {
      return fail(Code::io_error, cat(path, " leads to no ref"));
    }
    for (const std::string_view line : split(text, '\n')) read_line(line.substr(line.starts_with('^') ? 1 : 0));
    return {};
  }

  // Ids come first, and a reflog has two. What follows is a name or a message, which git copies from anyone.
  void read_line(std::string_view line) {
    for (int field = 0; field < 2; ++field) {
      const std::size_t size = std::min(line.find_first_not_of("0123456789abcdefABCDEF"), line.size());
      if (size != 40 && size != 64) return;
      tips.insert(ascii_lower(line.substr(0, size)));
      line.remove_prefix(std::min(size + 1, line.size()));
    }
  }

  // The blocks of refs come first and then their index, each with a list of offsets at its end. Git jumps to where
  // those offsets and the index say, so this is false unless they all lead to what has been read here.
  bool read_table(std::string_view table) {
    constexpr std::size_t kFooterFields = 44;  // The first is where the index starts.
    if (table.size() < kFooterFields) return table.empty();
    Bytes header(table);
    header.take(4);
    const std::uint64_t version = header.number(1);
    const std::size_t padded_size = header.number(3);
    header.take(16);
    const std::size_t id_size = version == 2 && header.take(4) == "s256" ? 32 : 20;
    Offsets blocks{0};
    Offsets jumps{Bytes(table.substr(table.size() - kFooterFields)).number(8)};
    std::size_t start = 0;  // The first block's length counts the file's header.
    for (std::size_t at = table.size() - header.left(); at < table.size() && (table[at] == 'r' || table[at] == 'i');) {
      const std::size_t size = Bytes(table.substr(at + 1)).number(3);
      const std::size_t end = start + size;
      if (end < at + 6 || end >= table.size() || (padded_size != 0 && size > padded_size)) return false;
      if (!read_block(table.substr(start, size), at - start, id_size, jumps)) return false;
      blocks.insert(start);
      start = at = padded_size != 0 && table[end] == '\0' ? start + padded_size : end;
    }
    return std::ranges::includes(blocks, jumps);
  }

  bool read_block(std::string_view block, std::size_t type_at, std::size_t id_size, Offsets& jumps) {
    constexpr std::uint64_t kSymbolic = 3;
    const std::size_t trailer = 2 + 3 * Bytes(block.substr(block.size() - 2)).number(2);
    if (trailer > block.size() - type_at - 4) return false;
    const std::size_t end = block.size() - trailer;
    Offsets starts;
    Bytes records(block.substr(0, end).substr(type_at + 4));
    while (records.left() > 0) {
      starts.insert(end - records.left());
      records.varint();  // How much of its name it shares with the one before.
      const std::uint64_t size_and_ids = records.varint();
      records.take(size_and_ids >> 3);
      const std::uint64_t age_or_offset = records.varint();
      if (block[type_at] == 'i') {
        jumps.insert(age_or_offset);
        continue;
      }
      const std::uint64_t ids = size_and_ids & 7;
      if (ids > kSymbolic || (ids == kSymbolic && !is_ref_name(records.take(records.varint())))) return false;
      for (std::uint64_t i = 0; ids < kSymbolic && i < ids; ++i) tips.insert(to_hex(records.take(id_size)));
    }
    for (Bytes restarts(block.substr(end, trailer - 2)); restarts.left() > 0;) {
      if (!starts.contains(restarts.number(3))) return false;
    }
    return records.good();
  }

  const ReadFile& read_;
};

}  // namespace

Result<std::vector<std::string>> git_dirs_of(const std::string& common_dir) {
  std::vector<std::string> git_dirs{common_dir};
  const auto records = TRY(list_if_present(common_dir + "/worktrees"));
  for (const DirEntry& record : records) git_dirs.push_back(cat(common_dir, "/worktrees/", record.name));
  return git_dirs;
}

Result<std::set<std::string>> read_tips(const std::string& common_dir, const ReadFile& read) {
  TipReader reader(read);
  const auto git_dirs = TRY(git_dirs_of(common_dir));
  for (const std::string& git_dir : git_dirs) TRY(reader.read_git_dir(git_dir));
  return std::move(reader.tips);
}

}  // namespace beneath::git
