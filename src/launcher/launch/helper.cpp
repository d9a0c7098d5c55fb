#include "launcher/launch/helper.hpp"

#include <sys/socket.h>

#include "common/base/file.hpp"
#include "common/base/path.hpp"
#include "common/base/text.hpp"
#include "launcher/launch/install_paths.hpp"

namespace beneath {
namespace {

Result<HelperProcess> spawn_detached(const std::string& program) {
  const Fd null = TRY(open_at(AT_FDCWD, "/dev/null", O_RDWR));
  return HelperProcess::spawn(program, {null.get(), null.get(), null.get()});
}

Result<JobReport> final_report(const Channel& channel) {
  for (;;) {
    auto report = channel.receive<JobReport>();
    if (!report || report->stopped_by == 0) return report;
  }
}

}  // namespace

void Job::cancel() const {
  *cancelled_ = true;
  ::shutdown(channel_.fd(), SHUT_WR);
}

Result<Outcome> Job::wait() {
  auto outcome = outcome_of(final_report(channel_), network_.get(), first_denial_);
  if (outcome && outcome->end == Outcome::End::cancelled && !*cancelled_) {
    return fail(Code::helper_failed, "sandbox-helper ended while the command ran");
  }
  return outcome;
}

Result<std::unique_ptr<Helper>> Helper::start(const Spec& spec, const std::string& program) {
  HelperProcess process = TRY(spawn_detached(program));
  TRY(process.send_setup(HelperMode::resident, spec));
  TRY(process.await_ready(spec));
  return std::unique_ptr<Helper>(new Helper(std::move(process), spec));
}

Result<Channel> Helper::new_supervisor() const {
  auto [ours, theirs] = TRY(Channel::make_pair());
  TRY(process_.control().send_bytes("", std::array{theirs.fd()}));
  return std::move(ours);
}

Result<Job> Helper::start_job(const Start& start, const std::array<int, 3>& streams) {
  Job job;
  job.network_ = process_.network();
  if (job.network_) job.first_denial_ = job.network_->denial_count();
  give_pipes(spec_, streams);
  const std::lock_guard lock(mutex_);
  job.channel_ = spare_ ? std::move(spare_) : TRY(new_supervisor());
  TRY(job.channel_.send(start, streams));
  if (!start.argv.empty()) spare_ = new_supervisor().value_or(Channel());
  return job;
}

Result<Job> Helper::spawn(const Command& command) {
  if (command.argv.empty()) return fail(Code::invalid_arguments, "no command was given");
  return start_job(command.as_start(), command.streams);
}

Result<Job> Helper::spawn_worker(int socket) {
  const Fd null = TRY(open_at(AT_FDCWD, "/dev/null", O_RDWR));
  return start_job({.workdir = "."}, {socket, null.get(), null.get()});
}

Result<Job> Helper::spawn_undo(int orders) {
  const Fd null = TRY(open_at(AT_FDCWD, "/dev/null", O_RDWR));
  return start_job({.workdir = ".", .undoes = true}, {orders, null.get(), null.get()});
}

Result<std::string> find_helper() {
  const std::string self = read_link(AT_FDCWD, "/proc/self/exe").value_or("/");
  const std::string_view directory = parent_of(self);
  // In the build tree, in an installation wherever it has been moved, and in the one that was configured.
  for (const std::string& candidate : {join_path(directory, "sandbox-helper/sandbox-helper"),
                                       join_path(parent_of(directory), BENEATH_HELPER_DIR "/sandbox-helper"),
                                       join_path(BENEATH_PREFIX_DIR, BENEATH_HELPER_DIR "/sandbox-helper")}) {
    if (::access(candidate.c_str(), X_OK) == 0) return candidate;
  }
  return fail(Code::sandbox_unavailable,
              cat("cannot find sandbox-helper; it belongs in ", join_path(parent_of(directory), BENEATH_HELPER_DIR)));
}

Result<Diagnosis> diagnose(const Spec& spec, const std::string& program) {
  HelperProcess process = TRY(spawn_detached(program));
  TRY(process.send_setup(HelperMode::resident, spec));
  const auto ready = process.await_ready(spec);
  if (!ready && check_plan(process.plan())) return Failure(ready.error());
  return Diagnosis{process.host(), process.plan()};
}

Result<Outcome> run_confined(const Spec& spec, const std::string& program, const Command& command) {
  if (command.argv.empty()) return fail(Code::invalid_arguments, "no command was given");
  give_pipes(spec, command.streams);
  HelperProcess process = TRY(HelperProcess::spawn(program, command.streams));
  TRY(process.send_setup(HelperMode::one_command, spec));
  TRY(process.await_ready(spec));
  TRY(process.control().send(command.as_start()));
  return outcome_of(final_report(process.control()), process.network().get(), 0);
}

}  // namespace beneath
