#include "common/base/unicode.hpp"

#include <utf8proc.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

namespace beneath {

bool is_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; });
}

std::string composed(std::string_view path) {
  std::string out;
  while (!path.empty()) {
    const std::string_view part = path.substr(0, std::min(path.find('/'), path.size() - 1) + 1);
    path.remove_prefix(part.size());
    utf8proc_uint8_t* bytes = nullptr;
    const utf8proc_ssize_t size =
        ::utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(part.data()), std::ssize(part), &bytes,
                       static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE));
    const std::unique_ptr<utf8proc_uint8_t, void (*)(void*)> owner(bytes, std::free);
    out += size < 0 ? part : std::string_view(reinterpret_cast<const char*>(bytes), static_cast<std::size_t>(size));
  }
  return out;
}

}  // namespace beneath
