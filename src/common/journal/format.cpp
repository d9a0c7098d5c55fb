#include "common/journal/format.hpp"

#include "common/base/text.hpp"

namespace beneath::journal {
namespace {

template <class T>
void append_framed(std::string& log, const T& value) {
  const std::size_t start = log.size();
  std::uint32_t length = 0;
  wire::put(log, length);
  wire::put(log, value);
  length = static_cast<std::uint32_t>(log.size() - start - sizeof length);
  std::memcpy(log.data() + start, &length, sizeof length);
}

template <class T>
std::optional<T> take_framed(std::string_view& log) {
  std::string_view rest = log;
  std::uint32_t length = 0;
  if (!wire::get(rest, length) || length > rest.size()) return std::nullopt;
  auto value = wire::decode<T>(rest.substr(0, length));
  if (value) log = rest.substr(length);
  return value;
}

}  // namespace

void append_header(std::string& log, const Header& header) {
  wire::put(log, kVersion);
  append_framed(log, header);
}

void append_record(std::string& log, const Record& record) { append_framed(log, record); }

Result<Header> take_header(std::string_view& log) {
  std::uint32_t version = 0;
  if (wire::get(log, version) && version > kVersion) {
    return fail(Code::invalid_config, cat("it has format version ", version, ", from a newer Beneath; upgrade"));
  }
  auto header = take_framed<Header>(log);
  if (!header) return fail(Code::not_found, "nothing of it was recorded");
  return std::move(*header);
}

std::optional<Record> take_record(std::string_view& log) { return take_framed<Record>(log); }

}  // namespace beneath::journal
