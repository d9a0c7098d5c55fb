#include <csignal>

#include "common/base/text.hpp"
#include "front/cli/bundle_flags.hpp"
#include "front/cli/commands.hpp"
#include "front/mcp/server.hpp"

namespace beneath::cli {

int mcp(Args args) {
  const auto flags = parse_policy_flags(args);
  if (!flags) return complain(flags.error(), 2);
  if (!flags->rest.empty()) {
    return complain({Code::invalid_arguments, cat("unexpected '", flags->rest[0], "'; --root names the workspace")}, 2);
  }
  // A handler, unlike SIG_IGN, is not passed on to the commands.
  std::signal(SIGPIPE, [](int) {});
  const Result<> served = mcp::serve(bundle_options(*flags), STDIN_FILENO, STDOUT_FILENO);
  return served ? 0 : complain(served.error(), 2);
}

}  // namespace beneath::cli
