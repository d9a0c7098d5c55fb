#pragma once

#include <map>
#include <string>
#include <string_view>
#include <tl/expected.hpp>

namespace beneath {

// The names of these codes are stable; their numbers are not.
enum class Code {
  ok,
  outside_workspace,
  symlink_escape,
  protected_path,
  symlink_loop,
  not_found,
  not_a_directory,
  invalid_path,
  invalid_root,
  invalid_arguments,
  permission_denied,
  approval_required,
  no_match,
  ambiguous_match,
  already_exists,
  too_large,
  timed_out,
  command_failed,
  busy,
  cancelled,
  is_a_directory,
  not_a_regular_file,
  binary_file,
  not_empty,
  no_space,
  unknown_tool,
  invalid_config,
  sandbox_unavailable,
  helper_failed,
  io_error,
};

std::string_view name_of(Code code);

struct Error {
  Code code = Code::io_error;
  std::string message;  // What, why and what to do. Holds users' bytes as they are: escape it before printing.
  std::map<std::string, std::string> context;
  int error_number = 0;  // Set when a system call is the cause.
};

template <class T = void>
using Result = tl::expected<T, Error>;

}  // namespace beneath
