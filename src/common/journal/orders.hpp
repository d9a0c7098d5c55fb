#pragma once

#include "common/journal/format.hpp"

// What the launcher asks of the broker that carries out an undo.
namespace beneath::journal {

struct Order {
  enum class Kind : std::uint8_t {
    move,  // From `source`.
    link,  // To the file at `source`.
    remove,
    make,
    replace,  // The file that is there goes first.
    rewrite,  // In place.
    adjust,   // All but the content.
    last = adjust,
  };
  Kind kind = Kind::make;
  std::string path;
  std::string source;  // For a file's content, a path from the store.
  State state;
  WIRE_FIELDS(kind, path, source, state)
};

struct Orders {
  std::vector<StepId> undoes;
  bool only_some_paths = false;
  std::vector<Order> list;
  WIRE_FIELDS(undoes, only_some_paths, list)
};

}  // namespace beneath::journal
