#include "tests/support/terminal.hpp"

#include <poll.h>
#include <sys/ioctl.h>
#include <termios.h>

#include <array>
#include <cstdlib>

#include "common/base/file.hpp"
#include "common/base/text.hpp"

namespace beneath::test {

Terminal::Terminal(Launch launch) : master_(::posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC)) {
  REQUIRE(::unlockpt(master_.get()) == 0);
  resize(50, 200);
  terminal_.reset(::ioctl(master_.get(), TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC));
  if (launch.user) REQUIRE(::fchown(terminal_.get(), *launch.user, *launch.user) == 0);
  launch.env.emplace_back("TERM=xterm");
  launch.before_exec = [this] {
    ::setsid();
    ::ioctl(terminal_.get(), TIOCSCTTY, 0);
    for (const int fd : {0, 1, 2}) ::dup2(terminal_.get(), fd);
  };
  process_.emplace(launch);
}

void Terminal::type(std::string_view keys) const { must(write_all(master_.get(), keys)); }

std::string Terminal::until(std::string_view text) {
  while (!contains(unseen_, text)) {
    pollfd ready{master_.get(), POLLIN, 0};
    if (::poll(&ready, 1, 60'000) <= 0) {
      throw std::runtime_error(cat("'", printable(text), "' did not appear after: ", printable(unseen_, "\n")));
    }
    std::array<char, 4096> chunk{};
    unseen_.append(chunk.data(), std::max<ssize_t>(::read(master_.get(), chunk.data(), chunk.size()), 0));
  }
  std::string seen = unseen_.substr(0, unseen_.find(text) + text.size());
  unseen_.erase(0, seen.size());
  return seen;
}

void Terminal::resize(unsigned short rows, unsigned short columns) const {
  const winsize size{rows, columns};
  REQUIRE(::ioctl(master_.get(), TIOCSWINSZ, &size) == 0);
}

int Terminal::finish() {
  const int exit_code = process_->finish().exit_code;
  termios modes{};
  ::tcgetattr(terminal_.get(), &modes);
  CHECK((modes.c_lflag & (ECHO | ICANON)) == (ECHO | ICANON));
  return exit_code;
}

}  // namespace beneath::test
