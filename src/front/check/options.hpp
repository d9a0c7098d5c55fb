#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/error.hpp"
#include "launcher/workspace/workspace_sandbox.hpp"

namespace beneath::check {

constexpr std::string_view kUsage =
    "usage: sandbox-check [--json] [--op read|write|chdir] ROOT PATH...\n"
    "Shows how each PATH resolves from ROOT, and whether Beneath's file tools may use it. Changes nothing.\n"
    "\n"
    "  --op OPERATION  read (the default) and chdir need the target to exist; write does not\n"
    "  --json          print one line of JSON for each path\n"
    "  --help          print this text\n"
    "  --version       print the version\n"
    "\n"
    "Exits 0 if every path is allowed, 1 if any is denied, and 2 for bad usage or a bad root.\n";

struct Options {
  bool help = false;
  bool version = false;
  bool json = false;
  Operation operation = Operation::read;
  std::string root;
  std::vector<std::string> paths;
};

Result<Options> parse_options(std::span<const std::string_view> args);

}  // namespace beneath::check
