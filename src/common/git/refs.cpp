#include "common/git/refs.hpp"

#include <dirent.h>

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

class TipReader {
 public:
  TipReader(const std::string& common_dir, const ReadFile& read) : common_dir_(common_dir), read_(read) {}

  Result<> read_git_dir(const std::string& git_dir) {
    const auto entries = TRY(list_if_present(git_dir));
    for (const DirEntry& entry : entries) {
      const std::string name = fold_case(entry.name);
      const std::string path = join_path(git_dir, entry.name);
      if (name.ends_with("head") || name == "merge_autostash" || name == "packed-refs") TRY(read_text(git_dir, path));
      if (name == "refs") TRY(read_loose(git_dir, path));
      if (name == "logs") TRY(read_text(git_dir, path + "/refs/stash"));
      if (name != "reftable") continue;
      const std::string tables = TRY(read_(path + "/tables.list"));
      if (tables.find('/') != std::string::npos) return fail(Code::io_error, cat(path, " lists a table outside it"));
      for (const std::string_view table : split(tables, '\n')) read_table(TRY(read_(cat(path, '/', table))));
    }
    return {};
  }

  std::set<std::string> tips;

 private:
  Result<> read_loose(const std::string& git_dir, const std::string& directory) {
    const auto entries = TRY(list_if_present(directory));
    for (const DirEntry& entry : entries) {
      const std::string path = join_path(directory, entry.name);
      TRY(entry.type == DT_DIR ? read_loose(git_dir, path) : read_text(git_dir, path));
    }
    return {};
  }

  Result<> read_text(const std::string& git_dir, const std::string& path) {
    if (!seen_.insert(path).second) return {};
    const std::string text = TRY(read_(path));
    // Git follows this to any file in its directory.
    if (text.starts_with("ref:")) {
      const std::string target(trim(text.c_str() + 4));
      if (target.find("..") != std::string::npos) return {};
      TRY(read_text(git_dir, cat(git_dir, '/', target)));
      return read_text(git_dir, cat(common_dir_, '/', target));
    }
    for (std::size_t start = 0; start < text.size();) {
      const std::size_t size = std::min(text.find_first_not_of("0123456789abcdefABCDEF", start), text.size()) - start;
      if (size == 40 || size == 64) tips.insert(ascii_lower(text.substr(start, size)));
      start += size + 1;
    }
    return {};
  }

  // The blocks of refs come first, each with a list of offsets at its end, and perhaps padding after it.
  void read_table(std::string_view table) {
    Bytes header(table);
    header.take(4);
    const std::uint64_t version = header.number(1);
    header.take(19);
    const std::size_t id_size = version == 2 && header.take(4) == "s256" ? 32 : 20;
    std::size_t start = 0;  // The first block's length counts the file's header.
    for (std::size_t at = table.size() - header.left(); at < table.size() && table[at] == 'r';) {
      const std::size_t end = start + Bytes(table.substr(at + 1)).number(3);
      if (end < at + 6 || end > table.size()) return;
      const std::size_t trailer = 2 + 3 * Bytes(table.substr(end - 2)).number(2);
      if (trailer > end - at - 4) return;
      read_records(Bytes(table.substr(at + 4, end - at - 4 - trailer)), id_size);
      start = at = table.find_first_not_of('\0', end);
    }
  }

  void read_records(Bytes records, std::size_t id_size) {
    constexpr std::uint64_t kSymbolic = 3;
    while (records.left() > 0) {
      records.varint();  // How much of its name it shares with the one before.
      const std::uint64_t size_and_ids = records.varint();
      records.take(size_and_ids >> 3);
      records.varint();  // Its age.
      const std::uint64_t ids = size_and_ids & 7;
      if (ids == kSymbolic) records.take(records.varint());
      for (std::uint64_t i = 0; ids < kSymbolic && i < ids; ++i) {
        if (const std::string_view id = records.take(id_size); records.good()) tips.insert(to_hex(id));
      }
    }
  }

  const std::string& common_dir_;
  const ReadFile& read_;
  std::set<std::string> seen_;
};

}  // namespace

Result<std::vector<std::string>> git_dirs_of(const std::string& common_dir) {
  std::vector<std::string> git_dirs{common_dir};
  const auto records = TRY(list_if_present(common_dir + "/worktrees"));
  for (const DirEntry& record : records) git_dirs.push_back(cat(common_dir, "/worktrees/", record.name));
  return git_dirs;
}

Result<std::set<std::string>> read_tips(const std::string& common_dir, const ReadFile& read) {
  TipReader reader(common_dir, read);
  const auto git_dirs = TRY(git_dirs_of(common_dir));
  for (const std::string& git_dir : git_dirs) TRY(reader.read_git_dir(git_dir));
  return std::move(reader.tips);
}

}  // namespace beneath::git
