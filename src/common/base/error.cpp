#include "common/base/error.hpp"

#include <array>
#include <cstring>

#include "common/base/text.hpp"

namespace beneath {

std::string_view name_of(Code code) {
  static constexpr auto kNames = std::to_array<std::string_view>({"ok",
                                                                  "outside_workspace",
                                                                  "symlink_escape",
                                                                  "protected_path",
                                                                  "symlink_loop",
                                                                  "not_found",
                                                                  "not_a_directory",
                                                                  "invalid_path",
                                                                  "invalid_root",
                                                                  "invalid_arguments",
                                                                  "permission_denied",
                                                                  "approval_required",
                                                                  "no_match",
                                                                  "ambiguous_match",
                                                                  "already_exists",
                                                                  "too_large",
                                                                  "timed_out",
                                                                  "command_failed",
                                                                  "busy",
                                                                  "cancelled",
                                                                  "is_a_directory",
                                                                  "not_a_regular_file",
                                                                  "binary_file",
                                                                  "not_empty",
                                                                  "no_space",
                                                                  "unknown_tool",
                                                                  "invalid_config",
                                                                  "sandbox_unavailable",
                                                                  "helper_failed",
                                                                  "io_error"});
  static_assert(kNames.size() == static_cast<std::size_t>(Code::io_error) + 1);
  return kNames.at(static_cast<std::size_t>(code));
}

Failure fail(Code code, std::string message) { return Failure(Error{code, std::move(message)}); }

Failure fail_errno(std::string_view what, int error_number) {
  return Failure(Error{code_of_errno(error_number), cat(what, ": ", std::strerror(error_number)), {}, error_number});
}

Failure pass_on(Error& error) { return Failure(std::move(error)); }

Code code_of_errno(int error_number) {
  switch (error_number) {
    case ENOENT:
      return Code::not_found;
    case ENOTDIR:
      return Code::not_a_directory;
    case EISDIR:
      return Code::is_a_directory;
    case ELOOP:
      return Code::symlink_loop;
    case EEXIST:
      return Code::already_exists;
    case ENOTEMPTY:
      return Code::not_empty;
    case ENAMETOOLONG:
      return Code::invalid_path;
    case EFBIG:
      return Code::too_large;
    case EACCES:
    case EPERM:
    case EROFS:
      return Code::permission_denied;
    case ENOSPC:
    case EDQUOT:
      return Code::no_space;
    default:
      return Code::io_error;
  }
}

}  // namespace beneath
