#include "sandbox-helper/broker/socket_store.hpp"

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

std::uint64_t inode_of(int socket) { return status_of(socket).value_or(Status{}).stx_ino; }

Result<Fd> duplicate(int fd) { return checked_fd(::fcntl(fd, F_DUPFD_CLOEXEC, 0), "dup"); }

}  // namespace

Result<> SocketStore::keep(int socket) {
  const std::lock_guard lock(mutex_);
  if (copies_.size() >= collect_at_) collect();
  copies_[inode_of(socket)] = TRY(duplicate(socket));
  return {};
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
