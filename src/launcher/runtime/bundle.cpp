#include "beneath/bundle.hpp"

#include "common/base/file.hpp"
#include "common/base/text.hpp"
#include "launcher/policy/settings.hpp"
#include "launcher/runtime/candidates.hpp"
#include "launcher/runtime/state.hpp"

namespace beneath {
namespace {

// The one place where a workspace's parts are put together. The configuration is read afresh each time.
Result<std::shared_ptr<Runtime>> build(const BundleOptions& options, const std::string& start,
                                       const std::optional<std::string>& root) {
  const Workspace workspace = TRY(resolve_workspace(start, root));
  Settings settings = TRY(load_settings(workspace, options.policy, options.policy_files));
  settings.rules.insert(settings.rules.begin(), options.rules.begin(), options.rules.end());
  PermissionGateway gateway = TRY(PermissionGateway::make(workspace.root, settings.rules, tools_under_rules()));
  std::string helper = TRY(options.helper.empty() ? find_helper() : real_path(options.helper));
  Spec spec = TRY(compile_spec(workspace, settings, helper));
  const WorkspaceSandbox sandbox = TRY(WorkspaceSandbox::make(spec.names));
  const std::string directory = TRY(state_directory(workspace.root));
  return std::make_shared<Runtime>(std::make_unique<Runtime::State>(workspace, directory, sandbox,
                                                                    std::move(settings.policy), std::move(gateway),
                                                                    std::move(spec), std::move(helper)));
}

}  // namespace

RuntimeBundle::RuntimeBundle(BundleOptions options, std::shared_ptr<Runtime> runtime)
    : options_(std::move(options)), runtime_(std::move(runtime)) {}

RuntimeBundle::~RuntimeBundle() = default;

Result<std::unique_ptr<RuntimeBundle>> RuntimeBundle::open(BundleOptions options) {
  std::shared_ptr<Runtime> runtime = TRY(build(options, options.start, options.root));
  return std::unique_ptr<RuntimeBundle>(new RuntimeBundle(std::move(options), std::move(runtime)));
}

std::shared_ptr<Runtime> RuntimeBundle::runtime() const {
  const std::lock_guard lock(mutex_);
  return runtime_;
}

Result<> RuntimeBundle::rebuild_workspace(const std::string& path) {
  const std::shared_ptr<Runtime> old = runtime();
  Runtime::State& state = *old->state_;
  const auto ticket = state.activity.begin(Activity::Kind::rebuild);
  if (!ticket && ticket.error().code != Code::busy) return fail(Code::busy, "another rebuild has just taken place");
  if (!ticket) return Failure(ticket.error());

  std::shared_ptr<Runtime> fresh = TRY(build(options_, path, std::nullopt));
  Result<> started = fresh->start();
  // Only one helper can have a published port. The old one is idle, and its next call would start another.
  if (!started && started.error().error_number == EADDRINUSE && !state.resident.spec().publish.empty()) {
    state.stop_sandbox();
    started = fresh->start();
  }
  TRY(started);
  {
    const std::lock_guard lock(mutex_);
    state.activity.retire();
    runtime_ = std::move(fresh);
  }
  // Others may hold the old runtime for as long as they like, but nothing of it goes on running.
  state.stop_sandbox();
  state.store.close();
  return {};
}

Result<RuntimeBundle::Moved> RuntimeBundle::change_directory(const std::string& session, const std::string& path) {
  const std::shared_ptr<Runtime> current = runtime();
  const Result<std::string> moved = current->update_session_workdir(session, path);
  if (moved) return Moved::workdir;
  const Code code = moved.error().code;
  // A root that has been replaced on disk has no inside any more, so every path is elsewhere.
  if (code != Code::outside_workspace && code != Code::symlink_escape && code != Code::invalid_root) {
    return Failure(moved.error());
  }
  const std::string elsewhere = TRY(current->state_->from_workdir(session, path));
  if (code == Code::symlink_escape) {
    return fail(code,
                cat(path, " leaves the workspace through a link that a sandboxed command could have made; to go to ",
                    real_path(elsewhere).value_or("its target"), ", name that instead"));
  }
  TRY(rebuild_workspace(elsewhere));
  return Moved::workspace;
}

std::vector<std::string> RuntimeBundle::directory_candidates(const std::string& typed,
                                                             const std::string& session) const {
  const std::shared_ptr<Runtime> current = runtime();
  std::vector<std::string> found = candidates(typed, [&](const std::string& path) -> Result<Fd> {
    return open_at(AT_FDCWD, TRY(current->state_->from_workdir(session, path)), O_RDONLY | O_DIRECTORY);
  });
  std::erase_if(found, [](const std::string& path) { return !path.ends_with('/'); });
  return found;
}

}  // namespace beneath
