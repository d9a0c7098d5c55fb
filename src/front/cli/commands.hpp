#pragma once

#include <span>
#include <string>

#include "common/base/error.hpp"

// One function per subcommand. Each takes the words after its name and returns the exit code.
namespace beneath::cli {

using Args = std::span<const std::string>;

int run(Args args);
int tool(Args args);
int mcp(Args args);
int console(Args args);
int changes(Args args);
int undo(Args args);
int status(Args args);
int prune(Args args);
int verify(Args args);
int doctor(Args args);

// Prints "beneath: MESSAGE" as one safe line on standard error, and returns `exit_code`.
int complain(const Error& error, int exit_code);

}  // namespace beneath::cli
