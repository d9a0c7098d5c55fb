#include "launcher/tools/output_buffer.hpp"

#include "common/base/text.hpp"
#include "common/plan/file_request.hpp"

namespace beneath {

std::size_t unfinished_character(std::string_view text) {
  for (std::size_t length = 1; length <= std::min<std::size_t>(text.size(), 3); ++length) {
    const std::string_view tail = text.substr(text.size() - length);
    if (static_cast<unsigned char>(tail[0]) >= 0xc2) return utf8_length(tail) == 0 ? length : 0;
  }
  return 0;
}

void OutputBuffer::add(std::string_view bytes) {
  total_ += bytes.size();
  const std::string_view first = bytes.substr(0, kMaxContentBytes - head_.size());
  head_ += first;
  tail_ += bytes.substr(first.size());
  if (tail_.size() > 2 * kMaxContentBytes) tail_.erase(0, tail_.size() - kMaxContentBytes);
}

OutputBuffer::Text OutputBuffer::text(std::size_t limit) const {
  // Any gap between the head and the tail lies in the part that is cut out below.
  std::string all = head_ + tail_;
  make_valid_utf8(all);
  if (all.size() <= limit) return {std::move(all), false};

  const std::string mark = cat("\n[... the middle of ", total_,
                               " bytes of output is left out; redirect it to a file and read that in parts ...]\n");
  const std::string_view head = clip(all, limit / 2);
  std::string_view tail = std::string_view(all).substr(all.size() - (limit - head.size() - mark.size()));
  while (utf8_length(tail) == 0) tail.remove_prefix(1);
  return {cat(head, mark, tail), true};
}

}  // namespace beneath
