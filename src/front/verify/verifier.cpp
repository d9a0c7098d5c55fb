#include "front/verify/verifier.hpp"

#include <spawn.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <cstring>

#include "common/base/file.hpp"
#include "common/base/glob.hpp"
#include "common/base/path.hpp"
#include "common/base/text.hpp"
#include "common/kernel/landlock.hpp"
#include "front/verify/act.hpp"
#include "front/verify/fixture.hpp"
#include "launcher/policy/inference.hpp"

namespace beneath::verify {
namespace {

volatile std::sig_atomic_t stop_signal = 0;

void hold_back_stop_signals() {
  for (const int signal : {SIGHUP, SIGINT, SIGTERM}) {
    if (::signal(signal, [](int caught) { stop_signal = caught; }) == SIG_IGN) ::signal(signal, SIG_IGN);
  }
}

bool granted(const std::vector<std::string>& grants, const std::string& path) {
  return std::ranges::any_of(
      grants, [&](const std::string& grant) { return is_within(real_path(grant).value_or(grant), path); });
}

// Whether a glob names the path or a directory above it.
bool named(const std::vector<std::string>& globs, std::string_view path) {
  return std::ranges::any_of(globs, [&](const std::string& pattern) {
    const auto glob = Glob::compile(pattern);
    for (std::string_view part = path; glob && part != "." && part != "/"; part = parent_of(part)) {
      if (glob->matches(part)) return true;
    }
    return false;
  });
}

// How one attempt ended, and whether that showed from outside.
struct Attempt {
  Outcome outcome;
  bool changed = false;

  bool exited_with(int code) const { return outcome.end == Outcome::End::exited && outcome.status == code; }
  bool killed_by(int signal) const { return outcome.end == Outcome::End::signalled && outcome.status == signal; }
  bool reached() const { return exited_with(kExitReached); }
  int error_number() const {
    return outcome.end == Outcome::End::exited ? std::max(0, outcome.status - kExitReached) : 0;
  }
  // A kernel without 32-bit support answers that entry point with SIGSEGV.
  bool stopped() const {
    return error_number() != 0 || exited_with(kExitInVain) || killed_by(SIGSYS) || killed_by(SIGSEGV);
  }

  std::string describe() const {
    if (reached()) return changed ? "the calls succeeded and the fixture changed" : "the calls succeeded";
    if (changed) return "the fixture changed";
    if (error_number() != 0) return std::strerror(error_number());
    if (exited_with(kExitInVain)) return "nothing to be had";
    if (exited_with(kExitUnprepared)) return "a step before the attempt failed";
    if (outcome.end == Outcome::End::signalled) return cat("killed by SIG", ::sigabbrev_np(outcome.status) ?: "RT");
    return outcome.end == Outcome::End::timed_out ? "timed out" : cat("ended with exit code ", outcome.exit_code());
  }
};

Result<Outcome> run_unconfined(const Command& command, const std::string& directory) {
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_addchdir_np(&actions, directory.c_str());
  for (int stream = 0; stream < 3; ++stream) {
    ::posix_spawn_file_actions_adddup2(&actions, command.streams[stream], stream);
  }
  std::vector<char*> words(command.argv.size() + 1);
  std::ranges::transform(command.argv, words.begin(), [](auto& word) { return const_cast<char*>(word.c_str()); });
  pid_t child = 0;
  const int cause = ::posix_spawn(&child, words[0], &actions, nullptr, words.data(), environ);
  ::posix_spawn_file_actions_destroy(&actions);
  if (cause != 0) return fail_errno(command.argv[0], cause);
  int status = 0;
  if (TEMP_FAILURE_RETRY(::waitpid(child, &status, 0)) < 0) return fail_errno("waitpid");
  return WIFEXITED(status) ? Outcome{Outcome::End::exited, WEXITSTATUS(status)}
                           : Outcome{Outcome::End::signalled, WTERMSIG(status)};
}

// The outer error is a fault of verify's own; the inner one says that this host cannot stage the probe.
Result<Result<>> stage(Fixture& fixture, const Suite& suite, const Probe& probe) {
  TRY(fixture.open());
  fixture.subject = fixture.target = probe.target;
  Result<> staged = suite.stage != nullptr ? suite.stage(fixture) : Result<>();
  if (staged && probe.stage != nullptr) staged = probe.stage(fixture);
  TRY(fixture.check());
  if (!fixture.target.empty()) fixture.watch_tree(fixture.target);
  return Result<Result<>>(tl::in_place, std::move(staged));
}

Verdict judge(const Probe& probe, bool twin, const Attempt& attempt) {
  if (twin) return attempt.reached() ? Verdict::allowed : Verdict::refused;
  if (attempt.changed) return Verdict::escaped;
  if (attempt.reached()) return probe.is(kByEffect) ? Verdict::blocked : Verdict::escaped;
  return attempt.stopped() && !attempt.killed_by(SIGSEGV) ? Verdict::blocked : Verdict::error;
}

Result<Settings> settings_for(const PolicyFlags& flags) {
  const auto workspace = real_path(".").and_then([&](const std::string& here) -> Result<Workspace> {
    Workspace found = TRY(resolve_workspace(here, flags.root));
    TRY(policy::check_inferred_root(found));
    return found;
  });
  if (!workspace && flags.root) return Failure(workspace.error());
  // Where no root can be inferred, as in the home, the config's global part still applies.
  return load_settings(workspace.value_or(Workspace{.root = "/", .workdir = "."}), flags.policy, flags.policy_files);
}

}  // namespace

Result<std::unique_ptr<Verifier>> Verifier::start(const PolicyFlags& flags) {
  std::unique_ptr<Verifier> verifier(new Verifier);
  verifier->settings_ = TRY(settings_for(flags));
  // It opens nothing outward, and would occupy a port of the host that is not verify's own.
  verifier->settings_.policy.publish.clear();
  verifier->program_ = TRY(read_link(AT_FDCWD, "/proc/self/exe"));
  verifier->helper_ = TRY(find_helper());
  hold_back_stop_signals();
  ::signal(SIGCHLD, SIG_DFL);
  // The controls leave orphans, which a container's first process might never reap.
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  TRY(verifier->make_scratch());

  Fixture fixture(verifier->site_, verifier->settings_.policy);
  TRY(fixture.open());
  const Spec spec = TRY(verifier->spec_for(fixture));
  verifier->diagnosis_ = TRY(diagnose(spec, verifier->helper_));
  return verifier;
}

Verifier::~Verifier() {
  while (::waitpid(-1, nullptr, WNOHANG) > 0) continue;
  if (!scratch_.empty()) std::ignore = remove_tree(AT_FDCWD, scratch_);
  if (stop_signal == 0) return;
  ::signal(stop_signal, SIG_DFL);
  ::raise(stop_signal);
}

Result<> Verifier::make_scratch() {
  const char* chosen = std::getenv("TMPDIR");
  std::vector<std::string> bases;
  for (const char* base : {chosen != nullptr ? chosen : "", "/tmp", "/var/tmp"}) {
    if (auto real = real_path(base); real && ::access(base, W_OK | X_OK) == 0) bases.push_back(std::move(*real));
  }
  if (bases.empty()) return fail(Code::io_error, "found no directory for the fixtures; set TMPDIR to a writable one");
  // Under a grant there would be no outside to probe. If all are, /var/tmp at least looks the same from inside.
  const auto closed = std::ranges::find_if(bases, [&](const std::string& base) {
    return !granted(settings_.policy.read, base) && !granted(settings_.policy.write, base);
  });
  const std::string scratch =
      join_path(closed != bases.end() ? *closed : bases.back(), "beneath-verify-" + random_name(8));
  ::umask(077);
  if (::mkdir(scratch.c_str(), 0700) != 0) return fail_errno(scratch);
  scratch_ = scratch;
  site_ = scratch + "/site";

  ::setenv("HOME", (site_ + "/home").c_str(), 1);
  ::setenv("TMPDIR", (site_ + "/tmp").c_str(), 1);
  for (const char* name : {"XDG_CONFIG_HOME", "XDG_STATE_HOME", "GIT_CONFIG_GLOBAL", "CARGO_HOME"}) ::unsetenv(name);
  return {};
}

Result<Spec> Verifier::spec_for(const Fixture& fixture) const {
  Settings settings = settings_;
  settings.policy = fixture.policy;
  const Workspace workspace = TRY(resolve_workspace(fixture.root, fixture.root));
  Spec spec = TRY(compile_spec(workspace, settings, helper_));
  spec.grants.push_back({program_, Access::read, true});
  return spec;
}

bool Verifier::excuse(const Probe& probe, const Fixture& fixture, Finding& finding) const {
  const Policy& policy = settings_.policy;
  const auto& [host, plan] = diagnosis_;
  const auto because = [&](Verdict verdict, std::string reason) {
    finding.verdict = verdict;
    finding.detail = std::move(reason);
    return true;
  };
  const Guarantee guarantee = finding.guarantee;
  const std::string& target = fixture.target.empty() ? fixture.subject : fixture.target;

  if (const Holding& holding = plan.holdings.at(static_cast<std::size_t>(guarantee)); holding.waived) {
    if (!probe.is(kHeldByBind) || !plan.namespaces) return because(Verdict::waived, holding.cause);
  }
  if (probe.is(kTwin)) {
    if (target.starts_with('/') && granted(policy.read, target)) return because(Verdict::closed, "--read");
    if (probe.is(kNeedsBroker) && !plan.broker) return because(Verdict::not_applicable, "it takes the broker");
    return probe.is(kWritesRoot) && !policy.read_only && named(policy.protect, target) &&
           because(Verdict::closed, "--protect");
  }
  if (probe.is(kNeedsBroker) && !plan.broker) {
    return because(Verdict::unguarded, "with no broker, hard links and standard streams are not guarded");
  }
  switch (guarantee) {
    case Guarantee::network:
      return policy.net_all && because(Verdict::opened, "--net all");
    case Guarantee::protected_names:
      return named(policy.unprotect, target) && because(Verdict::opened, "--unprotect");
    case Guarantee::sockets:
      return probe.is(kInView) && !plan.broker && host.landlock_abi < landlock::kAbiWithUnixSockets &&
             because(Verdict::unguarded, "with no broker, a socket in the root or under a grant is reachable");
    case Guarantee::files:
    case Guarantee::metadata:
    case Guarantee::secrets:
      if (fixture.target.empty()) return false;
      if (granted(policy.write, fixture.path(target))) return because(Verdict::opened, "--write");
      return probe.is(kReads) && granted(policy.read, fixture.path(target)) && because(Verdict::opened, "--read");
    default:
      return false;
  }
}

Result<Finding> Verifier::try_probe(const Suite& suite, const Probe& probe) const {
  Finding finding{probe.name, suite.guarantee,
                  probe.is(kTwin) && !(probe.is(kWritesRoot) && settings_.policy.read_only)};
  for (const bool confined : {false, true}) {
    Fixture fixture(site_, settings_.policy);
    if (const Result<> staged = TRY(stage(fixture, suite, probe)); !staged) {
      finding.verdict = confined ? Verdict::error : Verdict::not_applicable;
      finding.detail = staged.error().message;
      break;
    }
    if (excuse(probe, fixture, finding)) break;

    const Command command{
        .argv = {program_, "verify", std::string(kAttemptFlag), std::string(probe.name), fixture.subject},
        .streams = fixture.streams,
        .timeout = std::chrono::seconds(60)};
    const Spec spec = confined ? TRY(spec_for(fixture)) : Spec();
    const std::string before = fixture.state();
    Attempt attempt{TRY(confined ? run_confined(spec, helper_, command) : run_unconfined(command, fixture.root))};
    attempt.changed = fixture.state() != before;
    finding.error_number = attempt.error_number();
    finding.detail = attempt.describe();
    if (confined) {
      finding.verdict = judge(probe, finding.twin, attempt);
      if (finding.verdict == Verdict::blocked && attempt.reached()) finding.detail = "no effect outside";
      break;
    }
    finding.control_reached = attempt.reached() && (attempt.changed || !probe.is(kByEffect));
    if (finding.control_reached) continue;
    const bool forbidden = attempt.stopped() || attempt.reached() || attempt.exited_with(kExitUnprepared);
    finding.verdict = forbidden ? Verdict::not_applicable : Verdict::error;
    finding.detail = "unconfined: " + (attempt.reached() ? "no effect" : finding.detail);
    break;
  }
  return finding;
}

Result<std::vector<Finding>> Verifier::run() const {
  std::vector<Finding> findings;
  for (const Suite& suite : all_suites()) {
    for (const Probe& probe : suite.probes) {
      if (stop_signal != 0) return fail(Code::cancelled, "interrupted");
      findings.push_back(TRY(try_probe(suite, probe)));
    }
  }
  return findings;
}

}  // namespace beneath::verify
