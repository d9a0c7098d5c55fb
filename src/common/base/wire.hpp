#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <vector>

// The encoding between processes of one build. A struct joins in with WIRE_FIELDS; an enum with `last`, its highest
// value, or a wire_last overload. Decoding trusts nothing: lengths, counts, booleans and enums are all checked.
// The structured binding compiles only if the list has every field, and none twice.
// clang-format off
#define WIRE_FIELDS(...)                                \
  void require_every_field() const {                    \
    _Pragma("GCC diagnostic push")                      \
    _Pragma("GCC diagnostic ignored \"-Wshadow\"")      \
    [[maybe_unused]] const auto& [__VA_ARGS__] = *this; \
    _Pragma("GCC diagnostic pop")                       \
  }                                                     \
  auto fields() { return std::tie(__VA_ARGS__); }       \
  auto fields() const { return std::tie(__VA_ARGS__); }
// clang-format on

namespace beneath::wire {

template <class T>
concept Record = requires(T value) { value.fields(); };

template <class T>
void put(std::string& out, const T& value) {
  if constexpr (Record<T>) {
    std::apply([&](const auto&... field) { (put(out, field), ...); }, value.fields());
  } else if constexpr (std::is_scalar_v<T>) {
    out.append(reinterpret_cast<const char*>(&value), sizeof value);
  } else {
    put(out, static_cast<std::uint32_t>(value.size()));
    if constexpr (std::is_same_v<T, std::string>) {
      out += value;
    } else {
      for (const auto& item : value) put(out, item);
    }
  }
}

template <class T>
bool get(std::string_view& in, T& value) {
  if constexpr (Record<T>) {
    return std::apply([&](auto&... field) { return (get(in, field) && ...); }, value.fields());
  } else if constexpr (std::is_same_v<T, bool>) {
    std::uint8_t byte = 0;
    if (!get(in, byte) || byte > 1) return false;
    value = byte == 1;
    return true;
  } else if constexpr (std::is_enum_v<T>) {
    std::make_unsigned_t<T> number = 0;
    if (!get(in, number)) return false;
    value = static_cast<T>(number);
    if constexpr (requires { T::last; }) {
      return number <= static_cast<decltype(number)>(T::last);
    } else {
      return number <= static_cast<decltype(number)>(wire_last(value));
    }
  } else if constexpr (std::is_scalar_v<T>) {
    if (in.size() < sizeof value) return false;
    in.copy(reinterpret_cast<char*>(&value), sizeof value);
    in.remove_prefix(sizeof value);
    return true;
  } else {
    std::uint32_t count = 0;
    if (!get(in, count) || count > in.size()) return false;
    if constexpr (std::is_same_v<T, std::string>) {
      value = in.substr(0, count);
      in.remove_prefix(count);
    } else {
      value.clear();
      while (count-- > 0) {
        if (!get(in, value.emplace_back())) return false;
      }
    }
    return true;
  }
}

template <class T>
std::string encode(const T& value) {
  std::string out;
  put(out, value);
  return out;
}

template <class T>
std::optional<T> decode(std::string_view in) {
  T value{};
  if (!get(in, value) || !in.empty()) return std::nullopt;
  return value;
}

}  // namespace beneath::wire
