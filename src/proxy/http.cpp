#include "proxy/http.hpp"

#include <algorithm>
#include <vector>

#include "common/base/text.hpp"

namespace beneath::net {
namespace {

constexpr auto npos = std::string_view::npos;

Failure malformed(std::string_view why) { return fail(Code::invalid_arguments, std::string(why)); }

bool is_token(std::string_view text) {
  constexpr std::string_view kToken = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789!#$%&'*+-.^_`|~";
  return !text.empty() && text.find_first_not_of(kToken) == npos;
}

struct Field {
  std::string name;  // Lower case.
  std::string_view value;
  std::string_view line;
};

struct Head {
  std::string_view first_line;
  std::vector<Field> fields;
};

Result<Head> parse_head(std::string_view text) {
  Head head;
  for (std::string_view line : split(text, '\n')) {
    if (line.ends_with('\r')) line.remove_suffix(1);
    if (line.empty()) break;
    if (std::ranges::any_of(line, [](unsigned char c) { return (c < 0x20 && c != '\t') || c == 0x7f; })) {
      return malformed("a header holds a control character");
    }
    if (head.first_line.empty()) {
      head.first_line = line;
      continue;
    }
    const std::size_t colon = line.find(':');
    if (colon == npos || !is_token(line.substr(0, colon))) return malformed("a header is not NAME: VALUE");
    head.fields.push_back({ascii_lower(line.substr(0, colon)), trim(line.substr(colon + 1)), line});
  }
  return head;
}

bool is_for_one_hop(std::string_view name) {
  return name == "connection" || name == "keep-alive" || name.starts_with("proxy-");
}

Result<> parse_target(std::string_view url, Request& request) {
  if (!request.is_tunnel()) {
    constexpr std::string_view kScheme = "http://";
    if (ascii_lower(url.substr(0, kScheme.size())) != kScheme) {
      return malformed("this is a proxy: it takes http:// URLs, and CONNECT for all else");
    }
    url.remove_prefix(kScheme.size());
    url = url.substr(0, url.find('#'));
    const std::size_t end = std::min(url.find_first_of("/?"), url.size());
    request.path = cat(url.substr(end).starts_with('/') ? "" : "/", url.substr(end));
    url = url.substr(0, end);
  }
  const auto target = Endpoint::parse(url);
  if (!target || (request.is_tunnel() && target->port == 0)) return malformed("the target is not a valid HOST:PORT");
  request.target = *target;
  if (request.target.port == 0) request.target.port = 80;
  return {};
}

Result<> take_field(const Field& field, Request& request) {
  if (field.name == "content-length" || field.name == "transfer-encoding") {
    if (request.content_length || request.chunked) return malformed("the body's length is given twice");
    if (field.name == "content-length") {
      request.content_length = parse_number<std::uint64_t>(field.value);
    } else {
      request.chunked = ascii_lower(field.value) == "chunked" && request.version == "HTTP/1.1";
    }
    if (!request.content_length && !request.chunked) return malformed("the body's length is not understood");
  } else if (field.name == "proxy-authorization") {
    if (ascii_lower(field.value).starts_with("basic ")) request.credentials = trim(field.value.substr(6));
  } else if (field.name == "upgrade") {
    // Any other protocol, such as h2c, could go on to name other hosts.
    request.websocket = ascii_lower(field.value) == "websocket";
  } else if (field.name != "host" && field.name != "http2-settings" && !is_for_one_hop(field.name)) {
    request.fields += cat(field.line, "\r\n");
  }
  return {};
}

}  // namespace

Result<Request> parse_request(std::string_view text) {
  const Head head = TRY(parse_head(text));
  const auto words = split(head.first_line, ' ');
  if (words.size() != 3 || !is_token(words[0]) || words[1].find('\t') != npos ||
      (words[2] != "HTTP/1.1" && words[2] != "HTTP/1.0")) {
    return malformed("this is not an HTTP/1 request");
  }
  // An upstream proxy would answer it with the request that it got, credentials and all.
  if (ascii_lower(words[0]) == "trace") return malformed("TRACE is not passed on");
  Request request;
  request.method = words[0];
  request.version = words[2];
  TRY(parse_target(words[1], request));
  for (const Field& field : head.fields) TRY(take_field(field, request));
  return request;
}

std::string forwarded_head(const Request& request, const std::optional<std::string>& proxy_fields) {
  Endpoint host = request.target;
  if (host.port == 80) host.port = 0;
  std::string head = cat(request.method, ' ', proxy_fields ? "http://" + host.text() : "", request.path, ' ',
                         request.version, "\r\nHost: ", host.text(), "\r\n", request.fields, proxy_fields.value_or(""));
  if (request.content_length) head += cat("Content-Length: ", *request.content_length, "\r\n");
  if (request.chunked) head += "Transfer-Encoding: chunked\r\n";
  return head + (request.websocket ? "Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n" : "Connection: close\r\n\r\n");
}

Result<Response> parse_response(std::string_view text) {
  const Head head = TRY(parse_head(text));
  const auto words = split(head.first_line, ' ');
  const int status = words.size() < 2 ? 0 : parse_number<int>(words[1]).value_or(0);
  if (status < 100 || status > 999 || !words[0].starts_with("HTTP/1.")) return malformed("this is not HTTP/1");
  Response response{status, cat(head.first_line, "\r\n")};
  for (const Field& field : head.fields) {
    if (!is_for_one_hop(field.name)) response.head += cat(field.line, "\r\n");
  }
  response.head += status == 101 ? "Connection: Upgrade\r\n\r\n" : status < 200 ? "\r\n" : "Connection: close\r\n\r\n";
  return response;
}

std::optional<std::uint64_t> parse_chunk_size(std::string_view line) {
  return parse_number<std::uint64_t>(trim(line.substr(0, line.find(';'))), 16);
}

std::string chunk_line(std::uint64_t size) {
  std::array<char, 16> digits{};
  return cat(std::string_view(digits.data(), std::to_chars(digits.begin(), digits.end(), size, 16).ptr), "\r\n");
}

std::string own_response(std::string_view status, std::string_view message, std::string_view fields) {
  const std::string body = cat("beneath: ", printable(message), '\n');
  return cat("HTTP/1.1 ", status, "\r\n", fields, "Content-Type: text/plain\r\nContent-Length: ", body.size(),
             "\r\nConnection: close\r\n\r\n", body);
}

std::string base64(std::string_view bytes) {
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string out;
  for (std::size_t at = 0; at < bytes.size(); at += 3) {
    const std::string_view group = bytes.substr(at, 3);
    unsigned bits = 0;
    for (std::size_t i = 0; i < 3; ++i) bits = bits << 8 | (i < group.size() ? static_cast<std::uint8_t>(group[i]) : 0);
    for (std::size_t i = 0; i < 4; ++i) out += i <= group.size() ? kDigits[bits >> (18 - 6 * i) & 63] : '=';
  }
  return out;
}

}  // namespace beneath::net
