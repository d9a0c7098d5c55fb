#pragma once

#include <fcntl.h>

#include <cerrno>
#include <csignal>
#include <cstdint>

namespace beneath {

enum class Writers : std::uint8_t { none, some, unknown };

// Whether anyone has the file open or mapped for writing, in which case the kernel gives no read lease on it. `file` is
// open for reading only.
inline Writers writers_of(int file, bool or_readers = false) {
  // An open that breaks the lease sends us a signal, and this one is ignored.
  ::fcntl(file, F_SETSIG, SIGURG);
  if (::fcntl(file, F_SETLEASE, or_readers ? F_WRLCK : F_RDLCK) != 0)
    return errno == EAGAIN ? Writers::some : Writers::unknown;
  ::fcntl(file, F_SETLEASE, F_UNLCK);
  return Writers::none;
}

}  // namespace beneath
