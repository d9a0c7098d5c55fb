#pragma once

#include <array>
#include <string>
#include <string_view>

namespace beneath::executor {

// A short string to look for at memory speed: its two rarest bytes are sought many positions at a time.
class Needle {
 public:
  // Longer text is cut, which keeps the worst case linear.
  static constexpr std::size_t kMaxSize = 32;

  // With `any_case`, `text` is in lower case and ASCII letters match in either.
  Needle(std::string_view text, bool any_case);

  std::size_t find(std::string_view text, std::size_t from) const;
  // Higher for a needle that ordinary text holds less often.
  static int rarity(std::string_view text);

 private:
  struct Probe {
    std::size_t offset;
    unsigned char fold;  // Set in a byte before it is compared.
    unsigned char byte;
  };

  bool is_at(const char* place) const;
  // Stops at the needle, or where too little text is left for a whole stride.
  template <class Vector>
  std::size_t skim(std::string_view text, std::size_t at) const;
  std::size_t skim_with_avx2(std::string_view text, std::size_t at) const;

  std::string text_;
  bool any_case_;
  std::array<Probe, 2> probes_{};
};

}  // namespace beneath::executor
