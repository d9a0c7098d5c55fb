#include "sandbox-helper/broker/background.hpp"

#include <csignal>

#include "common/base/file.hpp"
#include "common/base/text.hpp"
#include "sandbox-helper/supervisor/process_tree.hpp"

namespace beneath::broker {
namespace {

constexpr int kInterrupt = SIGURG;
// The kernel turns this into a restart or EINTR, as the handler asks, but only for a thread with a signal to take.
constexpr int kRestartIfAsked = 512;

void mask_interrupt(int how) {
  sigset_t set;
  ::sigemptyset(&set);
  ::sigaddset(&set, kInterrupt);
  ::pthread_sigmask(how, &set, nullptr);
}

// A caller that we have heard cannot be woken by an ordinary signal, so we look for one on its behalf.
int interruption_for(pid_t caller) {
  const std::string status = read_file(AT_FDCWD, cat("/proc/", caller, "/status"), 1 << 20).value_or("");
  const auto set = [&](const char* key) {
    return parse_number<std::uint64_t>(proc_field(status, key), 16).value_or(0);
  };
  if ((set("SigPnd") & ~set("SigBlk")) != 0) return kRestartIfAsked;
  // A signal for the whole process goes to its first thread by preference.
  if ((set("ShdPnd") & ~set("SigBlk")) == 0 || proc_field(status, "Tgid") != cat(caller)) return 0;
  return proc_field(status, "Threads") == "1" ? kRestartIfAsked : EINTR;
}

}  // namespace

void* Background::run(void* argument) {
  Task& task = *static_cast<Task*>(argument);
  mask_interrupt(SIG_UNBLOCK);
  CallResult answer = task.work(task.subject.get());
  mask_interrupt(SIG_BLOCK);
  task.subject.reset();
  if (!answer && answer.error().error_number == EINTR && task.interruption != 0) answer = error(task.interruption);
  task.listener.answer(task.id, std::move(answer));
  task.finished = true;
  return nullptr;
}

CallResult Background::start(const TrappedCall& call, Fd subject, std::function<CallResult(int)> work) {
  struct sigaction wake{};
  wake.sa_handler = [](int) {};
  ::sigaction(kInterrupt, &wake, nullptr);
  Task& task = tasks_.emplace_back(listener_, call, std::move(subject), std::move(work));
  if (::pthread_create(&task.thread, nullptr, run, &task) == 0) return Reply{Reply::Kind::later};
  tasks_.pop_back();
  return error(ENOMEM);
}

void Background::tend() {
  tasks_.remove_if([&](Task& task) {
    if (task.finished) return ::pthread_join(task.thread, nullptr) == 0;
    task.interruption = listener_.is_waiting(task.id) ? interruption_for(task.caller) : EINTR;
    if (task.interruption != 0) ::pthread_kill(task.thread, kInterrupt);
    return false;
  });
}

void Background::stop() {
  for (Task& task : tasks_) {
    while (!task.finished) {
      ::pthread_kill(task.thread, kInterrupt);
      ::usleep(100);
    }
    ::pthread_join(task.thread, nullptr);
  }
}

}  // namespace beneath::broker
