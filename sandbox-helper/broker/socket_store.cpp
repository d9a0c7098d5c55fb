#include "sandbox-helper/broker/socket_store.hpp"

#include <sys/xattr.h>

#include <array>
#include <set>

#include "common/base/file.hpp"
#include "sandbox-helper/step.hpp"
#include "sandbox-helper/supervisor/process_tree.hpp"

namespace beneath::broker {
namespace {

std::optional<std::uint64_t> inode_in(std::string_view name) {
  constexpr std::string_view kPrefix = "socket:[";
  if (!name.starts_with(kPrefix)) return std::nullopt;
  return parse_number<std::uint64_t>(name.substr(kPrefix.size(), name.size() - kPrefix.size() - 1));
}

Result<Fd> duplicate(int fd) { return checked_fd(::fcntl(fd, F_DUPFD_CLOEXEC, 0), "dup"); }

}  // namespace

std::uint64_t inode_of(int socket) { return status_of(socket).value_or(Status{}).stx_ino; }

Result<Address> read_address(const TrappedCall& call, std::uint64_t at, socklen_t size) {
  Address address;
  address.size = size;
  if (size > sizeof address.storage) return error(EINVAL);
  if (size > 0) TRY(call.read(at, &address.storage, size));
  return address;
}

void SocketStore::keep(Fd socket) {
  if (!keeps_copies()) return;
  const std::lock_guard lock(mutex_);
  if (copies_.size() >= collect_at_) collect();
  const std::uint64_t inode = inode_of(socket.get());
  copies_[inode] = std::move(socket);
}

Result<Fd> SocketStore::get(TrappedCall& call, int fd) {
  if (fd < 0) return error(EBADF);
  if (can_borrow_) return call.borrow(fd);
  const auto inode = inode_in(TRY(call.name_of(fd)));
  if (!inode) return error(ENOTSOCK);
  const std::lock_guard lock(mutex_);
  const auto copy = copies_.find(*inode);
  if (copy == copies_.end()) return error(EISCONN);
  return duplicate(copy->second.get());
}

int SocketStore::second_connect_error(TrappedCall& call, int fd) {
  const Fd place = call.open_place(fd).value_or(Fd());
  std::array<char, 32> protocol{};
  ::getxattr(path_of_fd(place.get()).c_str(), "system.sockprotoname", protocol.data(), protocol.size() - 1);
  const std::string_view name = protocol.data();
  if (!name.starts_with("TCP")) return EISCONN;
  const auto table = read_file(AT_FDCWD, name == "TCP" ? "/proc/self/net/tcp" : "/proc/self/net/tcp6", 64 << 20);
  if (!table) return EISCONN;
  const std::string inode = cat(inode_of(place.get()));
  for (const std::string_view line : split(*table, '\n')) {
    // The state is the fourth field and the inode the tenth. States 2 and 3 are those of the handshake.
    const auto fields = split(line, ' ');
    if (fields.size() > 9 && fields[9] == inode) return is_listed("02 03", fields[3]) ? EALREADY : EISCONN;
  }
  return ECONNREFUSED;
}

void SocketStore::drop(int socket) {
  const std::lock_guard lock(mutex_);
  if (keeps_copies()) copies_.erase(inode_of(socket));
}

bool SocketStore::collect() {
  const std::lock_guard lock(mutex_);
  if (copies_.empty()) return false;
  std::set<std::uint64_t> held;
  for (const OpenFile& file : files_of_descendants()) {
    if (const auto inode = inode_in(file.name)) held.insert(*inode);
  }
  const std::size_t dropped = std::erase_if(copies_, [&](const auto& copy) { return !held.contains(copy.first); });
  collect_at_ = 2 * copies_.size() + 64;
  return dropped > 0;
}

}  // namespace beneath::broker
