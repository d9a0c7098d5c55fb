#include <sys/prctl.h>
#include <sys/socket.h>

#include "common/base/file.hpp"
#include "common/kernel/landlock.hpp"
#include "common/kernel/syscalls.hpp"
#include "sandbox-helper/entry.hpp"
#include "sandbox-helper/executor/worker.hpp"

namespace beneath {
namespace {

// Started like any command, in the root and with its channel as standard input. It narrows itself before it reads.
int run_worker() {
  const auto root = open_at(AT_FDCWD, ".", O_PATH | O_DIRECTORY);
  if (!root || !landlock::confine_to_root(root->get())) return 125;
  return serve_file_tools(Channel(Fd(STDIN_FILENO)), root->get());
}

// The broker does the work, within this one call. Exits with the errno value if it could not begin.
int run_undo() {
  const auto orders = read_all(STDIN_FILENO, SIZE_MAX);
  if (!orders) return EIO;
  return ::prctl(sys::kAskOuterBeneath, sys::kCarryOutOrders, orders->data(), orders->size(), 0) == 0 ? 0 : errno;
}

}  // namespace
}  // namespace beneath

int main(int argc, char** argv) {
  using namespace beneath;
  if (argc == 2 && std::string_view(argv[1]) == kWorkerArgument) return run_worker();
  if (argc == 2 && std::string_view(argv[1]) == kUndoArgument) return run_undo();
  int type = 0;
  socklen_t size = sizeof type;
  if (argc == 1 && ::getsockopt(kControlFd, SOL_SOCKET, SO_TYPE, &type, &size) == 0) run_helper({});
  (void)write_all(STDERR_FILENO, "sandbox-helper is started by Beneath, not by hand; see beneath --help\n");
  return 2;
}
