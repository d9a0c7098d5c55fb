#include "proxy/dns.hpp"

namespace beneath::net {
namespace {

using namespace std::literals;

constexpr std::size_t kHeader = 12;
constexpr std::size_t kLongestLabel = 63;
constexpr std::size_t kLongestName = 255;
constexpr std::string_view kInternetAddress = "\0\1\0\1"sv;  // The type and the class.

}  // namespace

std::optional<DnsQuery> parse_dns_query(std::string_view message) {
  constexpr int kAnswerAndOpcode = 0xf8;
  if (message.size() <= kHeader || (message[2] & kAnswerAndOpcode) != 0 || message.substr(4, 2) != "\0\1"sv) {
    return std::nullopt;
  }
  std::string name;
  bool plain = true;
  std::size_t at = kHeader;
  // A question has nothing before it that a compressed name could point to.
  while (const std::size_t length = static_cast<unsigned char>(message[at++])) {
    if (length > kLongestLabel || at + length >= message.size() || at + length > kHeader + kLongestName) {
      return std::nullopt;
    }
    const std::string_view label = message.substr(at, length);
    plain = plain && label.find_first_of(".:") == std::string_view::npos;
    name.append(label) += '.';
    at += length;
  }
  if (message.size() < at + kInternetAddress.size()) return std::nullopt;
  const auto host = plain ? Endpoint::parse(name) : std::nullopt;
  return DnsQuery{std::string(message.substr(0, at + kInternetAddress.size())),
                  host && !host->address ? host->host : "", message.substr(at).starts_with(kInternetAddress)};
}

std::string dns_answer(const DnsQuery& query, DnsStatus status, const std::optional<Address>& address) {
  constexpr int kIsAnswer = 0x80;
  constexpr int kRecursionAsked = 0x01;
  constexpr int kRecursionOffered = 0x80;
  std::string answer = query.head;
  answer[2] = static_cast<char>(kIsAnswer | (answer[2] & kRecursionAsked));
  answer[3] = static_cast<char>(kRecursionOffered | static_cast<int>(status));
  answer.replace(6, 6, address ? "\0\1\0\0\0\0"sv : "\0\0\0\0\0\0"sv);
  if (!address) return answer;
  // The question's name, a lifetime of one second, and four bytes.
  answer.append("\xc0\x0c").append(kInternetAddress).append("\0\0\0\1\0\4"sv);
  return answer.append(address->bytes.end() - 4, address->bytes.end());
}

}  // namespace beneath::net
