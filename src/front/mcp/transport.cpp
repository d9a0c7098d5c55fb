#include "front/mcp/transport.hpp"

#include <re2/re2.h>

#include <array>

#include "beneath/tool.hpp"
#include "common/base/file.hpp"
#include "common/base/text.hpp"

namespace beneath::mcp {
namespace {

constexpr std::size_t kEndBytes = 512;

}  // namespace

Transport::Transport(int in, int out) : in_(in), out_(out) {
  for (const int fd : {in, out}) ::fcntl(fd, F_SETFL, ::fcntl(fd, F_GETFL) & ~O_NONBLOCK);
}

std::optional<Transport::Line> Transport::receive() {
  Line line;
  for (;;) {
    const std::size_t end = std::min(unread_.find('\n', start_), unread_.size());
    line.text.append(unread_, start_, end - start_);
    line.oversized |= line.text.size() > kMaxJsonBytes;
    if (line.oversized && line.text.size() > 2 * kEndBytes) {
      line.text.erase(kEndBytes, line.text.size() - 2 * kEndBytes);
    }
    start_ = std::min(end + 1, unread_.size());
    if (end < unread_.size()) return line;

    std::array<char, 64 << 10> buffer;
    const ssize_t count = TEMP_FAILURE_RETRY(::read(in_, buffer.data(), buffer.size()));
    if (count <= 0) return line.text.empty() ? std::nullopt : std::optional(std::move(line));
    unread_.assign(buffer.data(), static_cast<std::size_t>(count));
    start_ = 0;
  }
}

void Transport::send(std::string message) {
  message += '\n';
  const std::lock_guard lock(sending_);
  if (!closed_ && !write_all(out_, message)) closed_ = true;
}

std::string salvage_id(std::string_view text) {
  text = trim(text);
  if (!text.ends_with('}')) return {};
  constexpr std::string_view kId = R"re("id"\s*:\s*(0|-?[1-9]\d{0,17}|"[\w.:/-]{1,128}")\s*)re";
  const std::string head(text.substr(0, kEndBytes));
  const std::string tail(text.substr(text.size() - std::min(text.size(), kEndBytes)));
  std::string id;
  if (!RE2::PartialMatch(head, RE2(cat(R"(^\{(?:[^{\[]*,)?\s*)", kId, "[,}]")), &id)) {
    RE2::PartialMatch(tail, RE2(cat(R"(,\s*)", kId, R"((?:,[^}\]]*)?\}$)")), &id);
  }
  return id;
}

}  // namespace beneath::mcp
