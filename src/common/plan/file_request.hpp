#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "common/base/error.hpp"
#include "common/base/wire.hpp"

// The messages between the runtime and the file-tool worker. Every request but `cancel` gets exactly one reply, in any
// order. Someone must go on reading replies while a request is being sent.
namespace beneath {

constexpr std::size_t kMaxContentBytes = 64 << 10;  // Of a reply.
constexpr std::size_t kMaxRequestBytes = 16 << 20;  // All the text of one request together.
constexpr std::size_t kMaxEditBytes = 256 << 20;    // Of an edited file, before and after.
constexpr std::size_t kMaxPatternBytes = 16 << 10;  // Of a grep pattern.
constexpr std::uint64_t kMaxContextLines = 100;
constexpr std::uint64_t kDefaultGrepResults = 200;
constexpr std::uint64_t kDefaultGlobResults = 1000;

enum class FileOp : std::uint8_t {
  read_file,
  write_file,
  edit,
  grep,
  glob,
  list_dir,
  create_dir,
  delete_file,
  remove_dir,
  copy_file,
  move_file,
  cancel,  // Asks the call `id` to stop. That call still replies, with `cancelled` if it stopped early.
  last = cancel,
};

// A gateway rule as a search applies it. The first that matches a file decides.
struct PathRule {
  std::string glob;  // On the path from the root or, if it starts with a slash, the absolute one.
  bool hide = false;
  WIRE_FIELDS(glob, hide)
};

// Paths are from the root ("." for itself) with no link in them. The last component of what delete_file, remove_dir
// and move_file name may be a link, and is not followed.
struct FileRequest {
  std::uint64_t id = 0;
  FileOp op = FileOp::read_file;
  std::string path;         // Also `dir` and `source_path`.
  std::string destination;  // copy_file, move_file
  std::string pattern;      // grep, glob; and edit's `search_string`.
  std::string content;      // write_file; and edit's `replace_string`.
  std::string glob;         // grep; empty for every file.
  std::uint64_t offset = 1;
  std::uint64_t limit = 0;  // read_file's lines, or `max_results`. 0 for the default.
  std::uint64_t context = 0;
  bool replace_all = false;
  bool use_regex = false;
  bool ignore_case = false;
  bool force = false;
  bool overwrite = false;
  bool brokered = false;  // A broker keeps a write from reaching the hard links that a file has outside the root.
  std::vector<PathRule> path_rules;  // grep, glob
  // For grep and glob, the ignore files that the worker cannot read; git_view.hpp fills them in. Where the
  // repository's index lies outside the root, it travels as the message's one descriptor.
  std::string root;  // Absolute.
  std::string global_excludes;
  std::string info_excludes;
  WIRE_FIELDS(id, op, path, destination, pattern, content, glob, offset, limit, context, replace_all, use_regex,
              ignore_case, force, overwrite, brokered, path_rules, root, global_excludes, info_excludes)
};

// One entry of a result's metadata.
struct Fact {
  enum class Kind : std::uint8_t { boolean, number, text, last = text };
  std::string name;
  Kind kind = Kind::number;
  std::uint64_t number = 0;  // For a boolean, 0 or 1.
  std::string text;          // Valid UTF-8.
  WIRE_FIELDS(name, kind, number, text)
};

struct FileReply {
  std::uint64_t id = 0;
  Code code = Code::ok;
  std::string content;  // The result or the error's message: valid UTF-8, at most kMaxContentBytes.
  std::vector<Fact> metadata;
  std::int32_t error_number = 0;  // Set when a system call failed.
  WIRE_FIELDS(id, code, content, metadata, error_number)
};

constexpr bool changes_nothing(FileOp op) {
  return op == FileOp::read_file || op == FileOp::list_dir || op == FileOp::grep || op == FileOp::glob;
}

}  // namespace beneath
