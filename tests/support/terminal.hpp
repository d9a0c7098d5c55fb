#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "tests/support/fixture.hpp"

namespace beneath::test {

// A program on a pseudo-terminal of its own, 50 rows by 200 columns. Dropping it kills the program and hangs up.
class Terminal {
 public:
  explicit Terminal(Launch launch);

  void type(std::string_view keys) const;
  // All that appears up to and with `text`. Throws after a minute of silence.
  std::string until(std::string_view text);
  void resize(unsigned short rows, unsigned short columns) const;
  // Waits for the program's exit code, and checks that it has left the terminal echoing lines.
  int finish();

 private:
  Fd master_, terminal_;
  std::optional<Process> process_;
  std::string unseen_;
};

}  // namespace beneath::test
