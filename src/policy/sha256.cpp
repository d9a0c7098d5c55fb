#include "policy/sha256.hpp"

#include <array>
#include <bit>
#include <cstdint>

namespace beneath::policy {
namespace {

using Word = std::uint32_t;

// The first 32 bits of the fraction of the square or cube root of each of the first N primes.
template <std::size_t N>
consteval std::array<Word, N> roots_of_primes(int degree) {
  std::array<Word, N> words{};
  unsigned prime = 1;
  for (Word& word : words) {
    for (unsigned divisor = 0; divisor != prime;) {
      ++prime;
      for (divisor = 2; prime % divisor != 0;) ++divisor;
    }
    __uint128_t root = 0;
    for (int bit = 35; bit >= 0; --bit) {
      const __uint128_t guess = root | __uint128_t{1} << bit;
      if (guess * guess * (degree == 3 ? guess : 1) <= __uint128_t{prime} << (32 * degree)) root = guess;
    }
    word = static_cast<Word>(root);
  }
  return words;
}

void compress(std::array<Word, 8>& state, std::string_view block) {
  using std::rotr;
  static constexpr auto kRounds = roots_of_primes<64>(3);
  std::array<Word, 64> w{};
  for (std::size_t i = 0; i < 64; ++i) w[i / 4] = w[i / 4] << 8 | static_cast<unsigned char>(block[i]);
  for (std::size_t i = 16; i < 64; ++i) {
    w[i] = w[i - 16] + (rotr(w[i - 15], 7) ^ rotr(w[i - 15], 18) ^ w[i - 15] >> 3) + w[i - 7] +
           (rotr(w[i - 2], 17) ^ rotr(w[i - 2], 19) ^ w[i - 2] >> 10);
  }
  std::array<Word, 8> next = state;
  for (std::size_t i = 0; i < 64; ++i) {
    const auto [a, b, c, d, e, f, g, h] = next;
    const Word first = h + (rotr(e, 6) ^ rotr(e, 11) ^ rotr(e, 25)) + ((e & f) ^ (~e & g)) + kRounds[i] + w[i];
    const Word second = (rotr(a, 2) ^ rotr(a, 13) ^ rotr(a, 22)) + ((a & b) ^ (a & c) ^ (b & c));
    next = {first + second, a, b, c, d + first, e, f, g};
  }
  for (std::size_t i = 0; i < 8; ++i) state[i] += next[i];
}

}  // namespace

std::string sha256_hex(std::string_view bytes) {
  std::string padded(bytes);
  padded += '\x80';
  while (padded.size() % 64 != 56) padded += '\0';
  for (int shift = 56; shift >= 0; shift -= 8) padded += static_cast<char>(std::uint64_t{bytes.size()} * 8 >> shift);

  auto state = roots_of_primes<8>(2);
  for (std::size_t at = 0; at < padded.size(); at += 64) compress(state, std::string_view(padded).substr(at, 64));
  std::string hex;
  for (const Word word : state) {
    for (int shift = 28; shift >= 0; shift -= 4) hex += "0123456789abcdef"[word >> shift & 15];
  }
  return hex;
}

}  // namespace beneath::policy
