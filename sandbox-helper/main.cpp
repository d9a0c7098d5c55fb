#include <sys/socket.h>

#include "common/base/file.hpp"
#include "common/kernel/landlock.hpp"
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

}  // namespace
}  // namespace beneath

int main(int argc, char** argv) {
  using namespace beneath;
  if (argc == 2 && std::string_view(argv[1]) == kWorkerArgument) return run_worker();
  int type = 0;
  socklen_t size = sizeof type;
  if (argc == 1 && ::getsockopt(kControlFd, SOL_SOCKET, SO_TYPE, &type, &size) == 0) run_helper({});
  (void)write_all(STDERR_FILENO, "sandbox-helper is started by Beneath, not by hand; see beneath --help\n");
  return 2;
}
