#include "sandbox-helper/executor/needle.hpp"

#ifdef __x86_64__
#define _Bool bool  // The header is written in C, which only GCC forgives.
#include <sys/platform/x86.h>
#endif

#include <algorithm>
#include <bit>

#include "sandbox-helper/executor/content.hpp"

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

template <class Vector>
[[gnu::always_inline]] inline std::size_t Needle::skim(std::string_view text, std::size_t at) const {
  static_assert(std::endian::native == std::endian::little);
  constexpr std::size_t kVectors = 4;
  using Words = std::array<std::uint64_t, sizeof(Vector) / 8>;
  const auto [one, two] = probes_;
  for (constexpr std::size_t kStride = kVectors * sizeof(Vector); at + kStride + text_.size() <= text.size();
       at += kStride) {
    Vector hits[kVectors];
    Vector any{};
#pragma GCC unroll 4
    for (std::size_t i = 0; i < kVectors; ++i) {
      Vector first;
      Vector second;
      std::memcpy(&first, text.data() + at + i * sizeof first + one.offset, sizeof first);
      std::memcpy(&second, text.data() + at + i * sizeof second + two.offset, sizeof second);
      any |= hits[i] = ((first | one.fold) == one.byte) & ((second | two.fold) == two.byte);
    }
    std::uint64_t all = 0;
#pragma GCC unroll 4
    for (const std::uint64_t word : __builtin_bit_cast(Words, any)) all |= word;
    if (all == 0) [[likely]] {
      continue;
    }
    for (std::size_t part = 0; part < kStride; part += 64) {
      // The product gathers one bit of each of eight bytes in its top byte.
      std::uint64_t places = 0;
#pragma GCC unroll 8
      for (std::size_t offset = 0; offset < 64; offset += 8) {
        std::uint64_t word = 0;
        std::memcpy(&word, reinterpret_cast<const char*>(hits) + part + offset, sizeof word);
        places |= (word & 0x0101010101010101) * 0x0102040810204080 >> 56 << offset;
      }
      for (; places != 0; places &= places - 1) {
        const std::size_t place = at + part + std::countr_zero(places);
        if (is_at(text.data() + place)) return place;
      }
    }
  }
  return at;
}

#ifdef __x86_64__
[[gnu::target("avx2")]] std::size_t Needle::skim_with_avx2(std::string_view text, std::size_t at) const {
  using WideLanes = unsigned char __attribute__((vector_size(32)));
  return skim<WideLanes>(text, at);
}
#endif

std::size_t Needle::find(std::string_view text, std::size_t from) const {
#ifdef __x86_64__
  // glibc knows already, whereas __builtin_cpu_supports would run CPUID again at every start of the program.
  if (CPU_FEATURE_ACTIVE(AVX2)) from = skim_with_avx2(text, from);
#endif
  const Probe probe = probes_[0];
  for (std::size_t at = skim<Lanes>(text, from); at + text_.size() <= text.size(); ++at) {
    if (static_cast<unsigned char>(text[at + probe.offset] | probe.fold) == probe.byte && is_at(text.data() + at))
      return at;
  }
  return std::string_view::npos;
}

}  // namespace beneath::executor
