// The tools that show one file or one directory.

#include <dirent.h>

#include <algorithm>

#include "common/base/file.hpp"
#include "common/base/text.hpp"
#include "sandbox-helper/executor/content.hpp"
#include "sandbox-helper/executor/file_call.hpp"
#include "sandbox-helper/executor/place.hpp"

namespace beneath::executor {
namespace {

// Up to and with the `count`th newline, or all.
std::string_view first_lines(std::string_view text, std::uint64_t count) {
  std::size_t end = 0;
  for (; count > 0 && end < text.size(); --count) end = std::min(text.find('\n', end), text.size() - 1) + 1;
  return text.substr(0, end);
}

// The offset after `count` lines, or the file's end.
Result<std::uint64_t> skip_lines(FileCall& call, const OpenFile& file, std::uint64_t count) {
  std::string buffer(count == 0 ? 0 : std::min(file.size(), kQuickBytes), '\0');
  std::uint64_t offset = 0;
  while (count > 0) {
    const std::string_view chunk(buffer.data(), TRY(read_at(file.fd.get(), offset, buffer, call.request.path)));
    const std::size_t lines = count_newlines(chunk);
    if (chunk.empty() || lines >= count) return offset + first_lines(chunk, count).size();
    count -= lines;
    offset += chunk.size();
    if (offset < file.size()) TRY(call.checkpoint());
  }
  return offset;
}

Result<std::string> read_part(const OpenFile& file, std::uint64_t offset, std::size_t most, std::string_view path) {
  std::string bytes(std::min(most, file.size() - std::min(file.size(), offset)), '\0');
  bytes.resize(TRY(read_at(file.fd.get(), offset, bytes, path)));
  return bytes;
}

Result<> require_text(std::string_view start, const OpenFile& file, const std::string& path) {
  if (is_utf16(start)) {
    return fail(Code::binary_file, cat(path, ": UTF-16 text; convert it with `iconv -f UTF-16 -t UTF-8` in bash"));
  }
  if (is_binary(start)) return fail(Code::binary_file, cat(path, ": a binary file of ", file.size(), " bytes"));
  return {};
}

}  // namespace

Result<FileOutput> read_file(FileCall& call) {
  const FileRequest& request = call.request;
  if (request.offset == 0) return fail(Code::invalid_arguments, "offset counts lines from 1");
  const OpenFile file = TRY(open_regular(call.root, request.path));
  // One byte past the cap shows whether there is more, and whether the cap splits a character.
  constexpr std::size_t kWanted = kMaxContentBytes + 1;
  std::string text = TRY(read_part(file, 0, request.offset == 1 ? kWanted : kBinaryTestBytes, request.path));
  TRY(require_text(text, file, request.path));
  const std::uint64_t start = TRY(skip_lines(call, file, request.offset - 1));
  if (request.offset > 1) text = TRY(read_part(file, start, kWanted, request.path));
  if (request.limit > 0) text.resize(first_lines(text, request.limit).size());
  const bool more = start + text.size() < file.size();

  const bool cut_by_read = text.size() > kMaxContentBytes;
  if (cut_by_read) text.resize(clip(text, kMaxContentBytes).size());
  const bool invalid = make_valid_utf8(text);
  const bool truncated = cut_by_read || text.size() > kMaxContentBytes;
  if (truncated) {
    const std::string_view kept = clip(text, kMaxContentBytes - kNoteBytes);
    const std::size_t last_newline = kept.rfind('\n');
    text.resize(last_newline == std::string_view::npos ? kept.size() : last_newline + 1);
  }
  const bool open_line = !text.empty() && !text.ends_with('\n');
  const std::uint64_t lines = count_newlines(text) + (open_line ? 1 : 0);
  const std::uint64_t next = request.offset + lines;
  if (truncated && open_line) {
    text += cat("\n[truncated: line ", request.offset, " is longer than 64 KiB. It starts at byte ", start + 1,
                ", for `tail -c +N` in bash. The next line is at offset ", next, ".]");
  } else if (truncated) {
    text += cat("[truncated at 64 KiB: read on with offset ", next, "]");
  }

  FileOutput answer{std::move(text),
                    {number("size", file.size()), number("lines", lines), flag("truncated", truncated)}};
  if (truncated || more) answer.metadata.push_back(number("next_offset", next));
  if (invalid) answer.metadata.push_back(flag("invalid_utf8", true));
  return answer;
}

Result<FileOutput> list_dir(FileCall& call) {
  const Fd directory = TRY(open_beneath(call.root, call.request.path, O_RDONLY | O_DIRECTORY));
  struct stat status{};
  if (::fstat(directory.get(), &status) == 0 && status.st_size > (32 << 10)) TRY(call.checkpoint());
  auto entries = TRY(list_directory(directory.get()));
  std::ranges::sort(entries, {}, &DirEntry::name);
  std::string text;
  std::size_t shown = 0;
  for (const DirEntry& entry : entries) {
    std::string line = printable(entry.name);
    if (entry.type == DT_DIR) line += '/';
    if (entry.type == DT_LNK) line += " -> " + printable(read_link(directory.get(), entry.name).value_or("?"));
    if (text.size() + line.size() > kMaxContentBytes - kNoteBytes) break;
    text += cat(shown++ > 0 ? "\n" : "", line);
  }
  const bool truncated = shown < entries.size();
  if (truncated) text += cat("\n[truncated after ", shown, " of ", entries.size(), " entries: glob for the rest]");
  if (entries.empty()) text = "empty directory";
  return FileOutput{std::move(text), {number("entries", entries.size()), flag("truncated", truncated)}};
}

}  // namespace beneath::executor
