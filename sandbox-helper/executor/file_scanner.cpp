#include "sandbox-helper/executor/file_scanner.hpp"

#include <algorithm>

#include "common/base/text.hpp"
#include "sandbox-helper/executor/content.hpp"

namespace beneath::executor {
namespace {

constexpr std::size_t kChunkBytes = 96 << 10;
constexpr std::size_t kMaxLineBytes = 12 << 20;  // A longer line is searched in parts,
constexpr std::size_t kOverlapBytes = 1 << 20;   // each of which starts this far before the end of the last.
constexpr std::size_t kShownBytes = 1000;

// A line as it is shown: if it is long, just the part around `at`.
std::string excerpt(std::string_view line, std::size_t at = 0) {
  if (line.ends_with('\r')) line.remove_suffix(1);
  const std::size_t skipped =
      line.size() > kShownBytes && at > kShownBytes / 2 ? clip(line, at - kShownBytes / 4).size() : 0;
  const std::string_view shown = clip(line.substr(skipped), kShownBytes);
  std::string text = cat(skipped > 0 ? "[...]" : "", shown, skipped + shown.size() < line.size() ? "[...]" : "");
  make_valid_utf8(text);
  return text;
}

// Up to and with the last newline.
std::string_view whole_lines(std::string_view text) {
  const void* newline = ::memrchr(text.data(), '\n', text.size());
  return text.substr(0, newline == nullptr ? 0 : static_cast<const char*>(newline) - text.data() + 1);
}

std::string_view take_line(std::string_view& lines) {
  const std::string_view line = lines.substr(0, lines.find('\n'));
  lines.remove_prefix(std::min(line.size() + 1, lines.size()));
  return line;
}

}  // namespace

FileScanner::FileScanner(FileCall& call, const LineMatcher& matcher, Findings& findings)
    : call_(call),
      matcher_(matcher),
      findings_(findings),
      capacity_(kChunkBytes),
      buffer_(std::make_unique_for_overwrite<char[]>(kChunkBytes)) {}

Result<> FileScanner::scan(int file, std::string_view path) {
  now_ = {.file = file, .path = path, .unseen = {buffer_.get(), 0}};
  recent_.clear();
  TRY(refill());
  if (is_binary(now_.unseen)) {
    findings_.remark(path, Findings::Remark::binary);
    return {};
  }
  now_.unseen = without_bom(now_.unseen);
  while (!has_enough() && findings_.wants(path)) {
    const std::string_view lines = now_.at_end ? now_.unseen : whole_lines(now_.unseen);
    search_lines(lines);
    if (now_.at_end) break;
    now_.unseen.remove_prefix(lines.size());
    TRY(now_.unseen.size() == kMaxLineBytes ? search_long_line() : refill());
  }
  if (!now_.results.empty()) findings_.add(path, std::move(now_.results));
  return {};
}

// Keeps what is unseen and reads more after it.
Result<> FileScanner::refill() {
  TRY(call_.checkpoint());
  const std::size_t kept = now_.unseen.size();
  std::unique_ptr<char[]> smaller;
  if (kept == capacity_) {
    capacity_ = std::min(2 * capacity_, kMaxLineBytes);
    smaller = std::exchange(buffer_, std::make_unique_for_overwrite<char[]>(capacity_));
  }
  std::memmove(buffer_.get(), now_.unseen.data(), kept);
  const std::size_t count = TRY(read_at(now_.file, now_.offset, {buffer_.get() + kept, capacity_ - kept}, now_.path));
  now_.offset += count;
  now_.unseen = {buffer_.get(), kept + count};
  now_.at_end = kept + count < capacity_;
  return {};
}

void FileScanner::search_lines(std::string_view lines) {
  matcher_.start(lines);
  std::size_t from = 0;
  while (const auto match = matcher_.next(from)) {
    pass_lines(lines.substr(from, match->line_start - from));
    show_match(
        excerpt(lines.substr(match->line_start, match->line_end - match->line_start), match->at - match->line_start));
    from = std::min(match->line_end + 1, lines.size());
    if (has_enough()) return;
  }
  // Most files end here, with their lines never counted.
  if (!now_.at_end || now_.context_owed > 0) pass_lines(lines.substr(from));
}

// The buffer is full of the start of one line. Leaves what follows that line unseen.
Result<> FileScanner::search_long_line() {
  const std::string start = excerpt(now_.unseen);
  std::optional<std::string> matched;
  for (std::size_t from = 0;; from = 1) {
    std::string_view rest = now_.unseen;
    std::string_view part = take_line(rest);
    const bool ends = now_.at_end || part.size() < now_.unseen.size();
    if (ends && part.ends_with('\r')) part.remove_suffix(1);
    if (const auto at = matched ? std::nullopt : matcher_.find_in_part(part, from, part.size() - (ends ? 0 : 1))) {
      matched = excerpt(part, *at);
      if (from > 0 && !matched->starts_with("[...]")) matched->insert(0, "[...]");
    }
    now_.unseen = ends ? rest : part.substr(part.size() - kOverlapBytes);
    if (ends) break;
    TRY(refill());
  }
  if (matched) {
    show_match(*matched);
  } else {
    if (call_.request.use_regex) findings_.remark(now_.path, Findings::Remark::long_line);
    pass_lines(cat(start, '\n'));
  }
  return {};
}

// Takes in lines that do not match.
void FileScanner::pass_lines(std::string_view lines) {
  for (; now_.context_owed > 0 && !lines.empty(); --now_.context_owed)
    show(now_.line++, '-', excerpt(take_line(lines)));
  now_.line += count_newlines(lines);
  std::string_view before = lines;
  for (std::uint64_t i = 0; i < call_.request.context && !before.empty(); ++i) {
    before = whole_lines(before.substr(0, before.size() - 1));
  }
  for (lines.remove_prefix(before.size()); !lines.empty();) {
    recent_.push_back(excerpt(take_line(lines)));
    if (recent_.size() > call_.request.context) recent_.pop_front();
  }
}

void FileScanner::show_match(std::string_view text) {
  std::uint64_t line = now_.line - recent_.size();
  const bool apart = call_.request.context > 0 && (now_.last_shown == 0 || line > now_.last_shown + 1);
  now_.bytes += now_.results.emplace_back(apart ? Findings::kGroupSeparator : "").size();
  for (const std::string& before : recent_) show(line++, '-', before);
  recent_.clear();
  show(now_.line++, ':', text);
  now_.context_owed = call_.request.context;
}

void FileScanner::show(std::uint64_t line, char mark, std::string_view text) {
  const std::string shown = cat(printable(now_.path), mark, line, mark, ' ', text, '\n');
  now_.results.back() += shown;
  now_.bytes += shown.size();
  now_.last_shown = line;
}

}  // namespace beneath::executor
