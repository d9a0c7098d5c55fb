#pragma once

#include <sys/socket.h>

namespace beneath::broker {

// -1 if the socket has no such option.
inline int option_of(int socket, int name, int level = SOL_SOCKET) {
  int value = 0;
  socklen_t size = sizeof value;
  return ::getsockopt(socket, level, name, &value, &size) == 0 ? value : -1;
}

inline int set_option(int socket, int name, int value, int level = SOL_SOCKET) {
  return ::setsockopt(socket, level, name, &value, sizeof value);
}

}  // namespace beneath::broker
