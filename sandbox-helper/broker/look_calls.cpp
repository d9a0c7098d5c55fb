#include "sandbox-helper/broker/look_calls.hpp"

#include <linux/limits.h>
#include <sys/inotify.h>
#include <sys/xattr.h>

#include "common/base/file.hpp"
#include "common/base/text.hpp"
#include "sandbox-helper/broker/file_calls.hpp"

namespace beneath::broker {
namespace {

// These say who may use a file, as its mode does, and `ls -l` asks for them.
bool is_like_mode(std::string_view attribute) {
  return is_listed("system.posix_acl_* system.nfs4_acl security.selinux security.capability", attribute);
}

// The call's argument `index` is a buffer, and the next its size.
CallResult fill_buffer(const TrappedCall& call, int index, std::string_view bytes) {
  if (call.wide(index + 1) != 0 && !bytes.empty()) {
    if (call.wide(index + 1) < bytes.size()) return error(ERANGE);
    TRY(call.write(call.wide(index), bytes.data(), bytes.size()));
  }
  return relay(static_cast<long>(bytes.size()));
}

// Most are short or absent, and the kernel allocates as much as it is offered.
Result<std::string> fetch(const std::function<ssize_t(char*, std::size_t)>& into) {
  std::string bytes(256, '\0');
  ssize_t size = into(bytes.data(), bytes.size());
  if (size < 0 && errno == ERANGE) {
    bytes.resize(XATTR_SIZE_MAX);
    size = into(bytes.data(), bytes.size());
  }
  if (size < 0) return error(errno);
  bytes.resize(size);
  return bytes;
}

}  // namespace

Result<Location> LookCalls::find(TrappedCall& call, int index, Last last) const {
  const std::string text = TRY(call.read_text(call.wide(index)));
  Location location = TRY(locate(call, bounds_.context().places, AT_FDCWD, text, last));
  TRY(location.hold());
  return location;
}

CallResult LookCalls::get_attribute(TrappedCall& call, Last last) const {
  const std::string name = TRY(read_attribute_name(call));
  const Location location = TRY(find(call, 0, last));
  if (!is_like_mode(name) && !bounds_.may_read(location)) return error(EACCES);
  const std::string path = path_of_fd(location.object.get());
  return fill_buffer(
      call, 2,
      TRY(fetch([&](char* into, std::size_t size) { return ::getxattr(path.c_str(), name.c_str(), into, size); })));
}

CallResult LookCalls::list_attributes(TrappedCall& call, Last last) const {
  const Location location = TRY(find(call, 0, last));
  const std::string path = path_of_fd(location.object.get());
  const std::string list =
      TRY(fetch([&](char* into, std::size_t size) { return ::listxattr(path.c_str(), into, size); }));
  if (!std::ranges::all_of(split(list, '\0'), is_like_mode) && !bounds_.may_read(location)) return error(EACCES);
  return fill_buffer(call, 1, list);
}

CallResult LookCalls::make_instance(int flags) {
  return instances_.make([&] { return ::inotify_init1(flags | IN_CLOEXEC); }, (flags & IN_CLOEXEC) != 0);
}

CallResult LookCalls::add_watch(TrappedCall& call) {
  const auto mask = static_cast<std::uint32_t>(call.arg(2));
  const Fd instance = TRY(instances_.find(call, call.arg(0), EINVAL));
  const Location location = TRY(find(call, 1, (mask & IN_DONT_FOLLOW) != 0 ? Last::unfollowed : Last::followed));
  if (!bounds_.may_read(location)) return error(EACCES);
  return relay(::inotify_add_watch(instance.get(), path_of_fd(location.object.get()).c_str(), mask & ~IN_DONT_FOLLOW));
}

}  // namespace beneath::broker
