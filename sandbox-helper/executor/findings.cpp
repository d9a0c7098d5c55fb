#include "sandbox-helper/executor/findings.hpp"

#include <algorithm>

#include "common/base/text.hpp"
#include "sandbox-helper/executor/content.hpp"

namespace beneath::executor {
namespace {

constexpr std::size_t kRoom = kMaxContentBytes - kNoteBytes;

}  // namespace

bool Findings::overflows(std::size_t count, std::size_t bytes) const { return count > limit_ || bytes > kRoom; }

bool Findings::wants(std::string_view path) const {
  if (!full_.load(std::memory_order_relaxed)) return true;
  const std::lock_guard lock(mutex_);
  return path <= files_.rbegin()->first;
}

void Findings::add(std::string_view path, std::vector<std::string> results) {
  InFile file{std::move(results)};
  for (const std::string& result : file.results) file.bytes += result.size();
  const std::lock_guard lock(mutex_);
  const auto [added, is_new] = files_.emplace(path, std::move(file));
  if (!is_new) return;
  count_ += added->second.results.size();
  bytes_ += added->second.bytes;
  // Keeps the fewest files that still overflow.
  for (;;) {
    const auto last = std::prev(files_.end());
    if (!overflows(count_ - last->second.results.size(), bytes_ - last->second.bytes)) break;
    count_ -= last->second.results.size();
    bytes_ -= last->second.bytes;
    files_.erase(last);
  }
  if (overflows(count_, bytes_)) full_ = true;
}

void Findings::remark(std::string_view path, Remark remark) {
  const std::lock_guard lock(mutex_);
  remarks_[static_cast<std::size_t>(remark)].emplace_back(path);
}

std::size_t Findings::count(Remark remark) const {
  return std::ranges::count_if(remarks_[static_cast<std::size_t>(remark)],
                               [&](const std::string& path) { return wants(path); });
}

FileOutput Findings::answer() const {
  std::string text;
  std::size_t shown = 0;
  bool room = true;
  for (const auto& [path, file] : files_) {
    for (const std::string& result : file.results) {
      room = room && (shown == 0 || !overflows(shown + 1, text.size() + result.size()));
      if (!room) break;
      text += clip(result, kRoom);
      ++shown;
    }
  }
  if (text.starts_with(kGroupSeparator)) text.erase(0, kGroupSeparator.size());
  if (text.ends_with('\n')) text.pop_back();
  if (shown == 0) text = "no matches";
  if (full_) {
    text += cat("\n[truncated after ", shown, " results: ", shown == limit_ ? "raise max_results, or " : "",
                "narrow the pattern or dir]");
  }
  FileOutput answer{
      std::move(text),
      {number("matches", shown), flag("truncated", full_), number("unreadable", count(Remark::unreadable))}};
  for (const Fact& rare :
       {number("binary_files", count(Remark::binary)), number("long_lines", count(Remark::long_line)),
        number("hidden_by_rules", count(Remark::hidden))}) {
    if (rare.number > 0) answer.metadata.push_back(rare);
  }
  return answer;
}

}  // namespace beneath::executor
