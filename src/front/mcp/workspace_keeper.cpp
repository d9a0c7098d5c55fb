#include "front/mcp/workspace_keeper.hpp"

#include <chrono>

#include "common/base/text.hpp"

namespace beneath::mcp {
namespace {

constexpr auto kRootsPatience = std::chrono::seconds(10);

}  // namespace

Result<std::string> path_of_uri(std::string_view uri) {
  const Failure refused = fail(Code::invalid_root, cat("'", clip(uri, 4096), "' is not a file:// URI on this machine"));
  if (!uri.starts_with("file://")) return refused;
  std::string_view rest = uri.substr(std::string_view("file://").size());
  if (rest.starts_with("localhost/")) rest.remove_prefix(rest.find('/'));
  if (!rest.starts_with('/')) return refused;
  std::string path;
  for (std::size_t i = 0; i < rest.size(); ++i) {
    const auto byte =
        rest[i] == '%' && i + 2 < rest.size() ? parse_number<unsigned char>(rest.substr(i + 1, 2), 16) : std::nullopt;
    path += byte ? static_cast<char>(*byte) : rest[i];
    if (byte) i += 2;
  }
  if (path.find('\0') != std::string::npos) return refused;
  return path;
}

Result<> WorkspaceKeeper::open() {
  status_ = change_to(std::nullopt);
  return !status_ && follows_roots() && status_.error().code == Code::invalid_root ? Result<>() : status_;
}

Result<> WorkspaceKeeper::change_to(const std::optional<std::string>& uri) {
  BundleOptions options = options_;
  if (uri) options.start = TRY(path_of_uri(*uri));
  // While nothing runs there is nothing to rebuild, and a client that only probes leaves nothing behind.
  if (bundle_ && bundle_->runtime()->helper_pid() != 0) {
    TRY(bundle_->rebuild_workspace(options.start));
  } else {
    bundle_ = TRY(RuntimeBundle::open(std::move(options)));
  }
  session_ = bundle_->runtime()->new_session("beneath mcp");
  return {};
}

// After `mv p p.bak; git clone URL p`, the client means the new p. The root stays the same path, or calls go on
// failing.
void WorkspaceKeeper::reopen_if_replaced() {
  const std::string root = bundle_->workspace_root();
  const auto present = bundle_->runtime()->check_path(".");
  if (present || present.error().code != Code::invalid_root) return;
  BundleOptions options = options_;
  options.start = root;
  if (options.root) options.root = root;
  auto fresh = RuntimeBundle::open(std::move(options));
  if (!fresh || (*fresh)->workspace_root() != root) return;
  bundle_ = std::move(*fresh);
  session_ = bundle_->runtime()->new_session("beneath mcp");
}

void WorkspaceKeeper::change_if_idle() {
  if (leases_ > 0 || wanted_ == current_) return;
  current_ = wanted_;
  status_ = change_to(current_);
  changed_.notify_all();
}

void WorkspaceKeeper::expect_roots() {
  const std::lock_guard lock(mutex_);
  expecting_ = true;
}

void WorkspaceKeeper::choose(const std::optional<std::string>& uri) {
  const std::lock_guard lock(mutex_);
  expecting_ = false;
  wanted_ = uri;
  change_if_idle();
  changed_.notify_all();
}

Result<WorkspaceKeeper::Lease> WorkspaceKeeper::acquire(const std::stop_token& stop,
                                                        const std::function<bool()>& before_waiting) {
  std::unique_lock lock(mutex_);
  while (expecting_ || wanted_ != current_) {
    if (!before_waiting()) return fail(Code::busy, "too many calls are waiting; try again when some have ended");
    if (!changed_.wait_for(lock, stop, kRootsPatience, [&] { return !expecting_; }) && !stop.stop_requested()) {
      return fail(Code::busy, "the client has not answered roots/list, so the workspace is unknown; --root names one");
    }
    changed_.wait(lock, stop, [&] { return expecting_ || wanted_ == current_; });
    if (stop.stop_requested()) return fail(Code::cancelled, "the call was cancelled before its workspace was ready");
  }
  // The directory may have appeared, or the configuration been mended.
  if (!status_) status_ = change_to(current_);
  if (!status_) return Failure(status_.error());
  if (leases_ == 0) reopen_if_replaced();
  ++leases_;
  return Lease{bundle_->runtime(), session_, {this, [](WorkspaceKeeper* keeper) { keeper->release(); }}};
}

void WorkspaceKeeper::release() {
  const std::lock_guard lock(mutex_);
  --leases_;
  change_if_idle();
}

}  // namespace beneath::mcp
