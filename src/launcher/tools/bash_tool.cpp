#include "launcher/tools/bash_tool.hpp"

#include <poll.h>
#include <sys/ioctl.h>

#include <array>
#include <cmath>
#include <cstring>

#include "common/base/file.hpp"
#include "common/base/text.hpp"
#include "launcher/explain/explain.hpp"
#include "launcher/policy/settings.hpp"
#include "launcher/tools/pacer.hpp"
#include "launcher/tools/registry.hpp"

namespace beneath {
namespace {

using std::chrono::milliseconds;

constexpr std::size_t kMaxCommandBytes = (128 << 10) - 1;  // The kernel's limit on one argument.
constexpr std::size_t kMaxNoteBytes = 8 << 10;
constexpr std::chrono::seconds kDefaultTimeout(120);
constexpr double kMostSeconds = 7 * 24 * 3600;

// Returns when the job has ended and all that it wrote has been read.
void collect(const Job& job, int pipe, const std::function<void(std::string_view)>& sink, const CallOptions& options) {
  std::array<char, 32 << 10> buffer;
  const auto read_some = [&] {
    const ssize_t count = ::read(pipe, buffer.data(), buffer.size());
    if (count <= 0) return 0;
    const std::string_view bytes(buffer.data(), static_cast<std::size_t>(count));
    sink(bytes);
    if (options.on_output) options.on_output(bytes);
    return static_cast<int>(count);
  };
  std::array<pollfd, 2> watched{{{job.fd(), POLLIN}, {pipe, POLLIN}}};
  for (Pacer pacer(options); watched[0].revents == 0;) {
    const int ready = ::poll(watched.data(), watched.size(), static_cast<int>(pacer.step().count()));
    if (ready > 0 && watched[1].revents != 0) read_some();
  }
  // No more than is there now: a process that outlived a killed supervisor could write for ever.
  int left = 0;
  ::ioctl(pipe, FIONREAD, &left);
  for (int count = 1; left > 0 && count > 0; left -= count) count = read_some();
}

std::pair<Code, std::string> verdict(const Outcome& outcome, milliseconds timeout, bool users_limit) {
  switch (outcome.end) {
    case Outcome::End::exited:
      return {outcome.status == 0 ? Code::ok : Code::command_failed, ""};
    case Outcome::End::signalled:
      return {Code::command_failed, cat("ended by signal ", outcome.status)};
    case Outcome::End::timed_out:
      return {Code::timed_out,
              cat("timed out after ",
                  timeout.count() % 1000 == 0 ? cat(timeout.count() / 1000, " s") : cat(timeout.count(), " ms"),
                  users_limit ? ", the limit that the user set with --timeout" : "; timeout_seconds allows more")};
    case Outcome::End::cancelled:
      return {Code::cancelled, "cancelled"};
    case Outcome::End::not_found:
    case Outcome::End::not_executable:
      break;
  }
  return {Code::command_failed, cat("bash could not be started: ", std::strerror(outcome.status))};
}

}  // namespace

milliseconds duration_of(double seconds) { return milliseconds(std::llround(std::min(seconds, kMostSeconds) * 1000)); }

ToolResult BashEnd::with(const OutputBuffer& output) const {
  const std::string ending(clip(notes, kMaxNoteBytes));
  auto [text, truncated] = output.text(kMaxContentBytes - (ending.empty() ? 0 : ending.size() + 1));
  if (!ending.empty() && !text.empty() && !text.ends_with('\n')) text += '\n';
  ToolResult result{code, text + ending, metadata};
  result.metadata["truncated"] = truncated;
  if (truncated) result.metadata["output_bytes"] = static_cast<std::int64_t>(output.total());
  return result;
}

Result<> check_command(const std::string& command) {
  if (command.find('\0') != std::string::npos) return fail(Code::invalid_arguments, "the command holds a NUL byte");
  if (command.size() > kMaxCommandBytes) {
    return fail(Code::too_large, "the command is over the limit of 128 KiB; write it to a file and run that");
  }
  return {};
}

Result<BashCommand> BashCommand::start(ResidentHelper& resident, const Fields& arguments, const CheckedPath& workdir,
                                       std::optional<milliseconds> longest) {
  BashCommand command(resident.spec());
  command.workdir_ = workdir.relative();
  const std::optional<double> asked = number_argument(arguments, "timeout_seconds");
  command.users_limit_ = longest && (!asked || *longest <= duration_of(*asked));
  if (command.users_limit_) {
    command.timeout_ = longest;
  } else if (asked) {
    command.timeout_ = duration_of(*asked);
  } else if (!flag_argument(arguments, "background")) {
    command.timeout_ = kDefaultTimeout;
  }

  const Fd nothing = TRY(open_at(AT_FDCWD, "/dev/null", O_RDONLY));
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return fail_errno("cannot make a pipe for the command's output");
  command.output_.reset(ends[0]);
  command.output_writer_.reset(ends[1]);
  ::fcntl(ends[0], F_SETFL, O_NONBLOCK);

  command.helper_ = TRY(resident.helper());
  command.job_ = TRY(command.helper_->spawn({{"bash", "-c", text_argument(arguments, "command")},
                                             command.workdir_,
                                             {nothing.get(), ends[1], ends[1]},
                                             command.timeout_}));
  return command;
}

Result<BashEnd> BashCommand::finish(const std::function<void(std::string_view)>& sink, const CallOptions& options) {
  const std::stop_callback on_stop(options.stop, [&] { job_.cancel(); });
  collect(job_, output_.get(), sink, options);
  Result<Outcome> outcome = job_.wait();
  if (!outcome) {
    if (outcome.error().code != Code::helper_failed) return Failure(outcome.error());
    return BashEnd{Code::helper_failed,
                   cat("beneath: the sandbox was lost during this command (", outcome.error().message,
                       "); part of it may have run. The next call starts a new one\n"),
                   {},
                   {.end = Outcome::End::cancelled}};
  }

  const auto [code, how] = verdict(*outcome, timeout_.value_or(milliseconds(0)), users_limit_);
  BashEnd end{code, how.empty() ? "" : cat("beneath: ", how, '\n')};
  if (outcome->ended_stragglers) {
    end.notes +=
        "beneath: processes that the command left running were ended; to keep one, give it a bash call of its own, "
        "with background set and no &\n";
    end.metadata["ended_stragglers"] = true;
  }
  end.notes += explain(*outcome, spec_) + take_notes(spec_);
  end.metadata["exit_code"] = outcome->exit_code();
  end.metadata["workdir"] = workdir_;
  if (!end.notes.empty()) end.metadata["notes"] = std::string(clip(end.notes, kMaxNoteBytes));
  end.outcome = std::move(*outcome);
  return end;
}

}  // namespace beneath
