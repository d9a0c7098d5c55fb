#include "sandbox-helper/broker/ipc_calls.hpp"

#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>

namespace beneath::broker {
namespace {

int remove_object(IpcCalls::Kind kind, int id) {
  if (kind == IpcCalls::Kind::memory) return ::shmctl(id, IPC_RMID, nullptr);
  return kind == IpcCalls::Kind::semaphores ? ::semctl(id, 0, IPC_RMID) : ::msgctl(id, IPC_RMID, nullptr);
}

}  // namespace

IpcCalls::~IpcCalls() {
  for (const auto& [kind, id] : made_) remove_object(kind, id);
}

CallResult IpcCalls::get(const TrappedCall& call, Kind kind) {
  const int flags = call.arg(kind == Kind::messages ? 1 : 2);
  const auto attempt = [&](int with) {
    if (kind == Kind::memory) return ::shmget(call.arg(0), call.wide(1), with);
    return kind == Kind::semaphores ? ::semget(call.arg(0), call.arg(1), with) : ::msgget(call.arg(0), with);
  };
  const std::lock_guard lock(mutex_);
  if (call.arg(0) == IPC_PRIVATE || (flags & IPC_CREAT) != 0) {
    const int id = attempt(flags | IPC_EXCL);
    if (id >= 0) made_.emplace(kind, id);
    if (id >= 0 || errno != EEXIST || (flags & IPC_EXCL) != 0) return relay(id);
  }
  const int id = attempt(flags & ~IPC_CREAT);
  if (id >= 0 && !made_.contains({kind, id})) return error(EACCES);
  return relay(id);
}

CallResult IpcCalls::use(const TrappedCall& call, Kind kind, int command) {
  const std::lock_guard lock(mutex_);
  if (!made_.contains({kind, call.arg(0)})) return error(EINVAL);
  // These take a position in the host's table, not an id.
  const bool by_position = kind == Kind::semaphores ? command == SEM_STAT || command == SEM_STAT_ANY
                           : kind == Kind::memory   ? command == SHM_STAT || command == SHM_STAT_ANY
                                                    : command == MSG_STAT || command == MSG_STAT_ANY;
  if (by_position) return error(EINVAL);
  // Removed memory can still be attached for as long as anyone has it.
  if (command == IPC_RMID && kind != Kind::memory) {
    made_.erase({kind, call.arg(0)});
    return relay(remove_object(kind, call.arg(0)));
  }
  return proceed();
}

}  // namespace beneath::broker
