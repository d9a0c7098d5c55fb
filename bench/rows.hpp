#pragma once

#include <functional>
#include <string>
#include <vector>

#include "bench/measure.hpp"

namespace beneath::bench {

struct Setup {
  std::string top;      // The checkout.
  std::string cache;    // What scripts/bench prepared.
  std::string scratch;  // Empty at the start.
  std::string prefix;   // Where Beneath is installed.
  bool quick = false;
};

struct Row {
  enum class Unit : std::uint8_t { seconds, bytes_per_second, bytes };
  std::string name;
  std::string peer;
  double target;  // For the ratio to the peer: a floor for a rate, else a ceiling. 0 if the row is only reported.
  std::function<Pair()> measure;
  Unit unit = Unit::seconds;
};

// `setup` outlives them.
std::vector<Row> all_rows(const Setup& setup);

}  // namespace beneath::bench
