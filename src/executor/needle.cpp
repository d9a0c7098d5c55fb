#include "executor/needle.hpp"

#include <algorithm>
#include <bit>

#include "executor/content.hpp"

namespace beneath::executor {
namespace {

// Roughly the bits of information that a byte carries in source code and prose.
int rarity_of(char byte) {
  constexpr auto kByBits = std::to_array<std::string_view>(
      {" ", "et", "rinsao_\t", "cldupmf(),", "hg;*.-=/0\"bv", "ETSRAICNy1", "xkw>:2DLOPM{}"});
  for (std::size_t i = 0; i < kByBits.size(); ++i) {
    if (kByBits[i].find(byte) != std::string_view::npos) return static_cast<int>(i) + 2;
  }
  // The first byte of a character is shared by much of its script.
  return static_cast<unsigned char>(byte) >= 0xc0 ? 5 : 9;
}

unsigned char fold_bit(char byte, bool any_case) { return any_case && byte >= 'a' && byte <= 'z' ? 0x20 : 0; }

}  // namespace

Needle::Needle(std::string_view text, bool any_case) : text_(text.substr(0, kMaxSize)), any_case_(any_case) {
  const auto best = [&](auto score) {
    std::size_t at = 0;
    for (std::size_t i = 1; i < text_.size(); ++i) at = score(i) > score(at) ? i : at;
    return Probe{at, fold_bit(text_[at], any_case), static_cast<unsigned char>(text_[at])};
  };
  probes_[0] = best([&](std::size_t i) { return rarity_of(text_[i]); });
  // Neighbours often come together, so they tell less than bytes further apart.
  const std::size_t first = probes_[0].offset;
  probes_[1] = best([&](std::size_t i) {
    return i == first ? -1 : rarity_of(text_[i]) - (i + 1 == first || i == first + 1 ? 2 : 0);
  });
}

int Needle::rarity(std::string_view text) {
  int sum = 0;
  for (const char byte : text.substr(0, kMaxSize)) sum += rarity_of(byte);
  return sum;
}

bool Needle::is_at(const char* place) const {
  return std::ranges::all_of(
      text_, [&](char byte) { return static_cast<char>(*place++ | fold_bit(byte, any_case_)) == byte; });
}

std::size_t Needle::find(std::string_view text, std::size_t from) const {
  static_assert(std::endian::native == std::endian::little);
  using Words = std::array<std::uint64_t, 2>;
  constexpr std::size_t kStride = 4 * sizeof(Lanes);
  const Probe one = probes_[0];
  const Probe two = probes_[1];
  const auto hits = [&](std::size_t at) {
    return ((load_lanes(text.data() + at + one.offset) | one.fold) == one.byte) &
           ((load_lanes(text.data() + at + two.offset) | two.fold) == two.byte);
  };
  std::size_t at = from;
  for (const std::size_t reach = kStride + text_.size(); at + reach <= text.size(); at += kStride) {
    const auto any = std::bit_cast<Words>(hits(at) | hits(at + 16) | hits(at + 32) | hits(at + 48));
    if ((any[0] | any[1]) == 0) [[likely]] {
      continue;
    }
    std::uint64_t places = 0;
    for (std::size_t part = 0; part < kStride; part += sizeof(Lanes)) {
      // The product gathers one bit of each of eight bytes in its top byte.
      const auto gather = [](std::uint64_t word) { return (word & 0x0101010101010101) * 0x0102040810204080 >> 56; };
      const auto words = std::bit_cast<Words>(hits(at + part));
      places |= (gather(words[0]) | gather(words[1]) << 8) << part;
    }
    for (; places != 0; places &= places - 1) {
      const std::size_t place = at + std::countr_zero(places);
      if (is_at(text.data() + place)) return place;
    }
  }
  for (; at + text_.size() <= text.size(); ++at) {
    if (static_cast<unsigned char>(text[at + one.offset] | one.fold) == one.byte && is_at(text.data() + at)) return at;
  }
  return std::string_view::npos;
}

}  // namespace beneath::executor
