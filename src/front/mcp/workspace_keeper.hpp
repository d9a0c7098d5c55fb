#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>

#include "beneath/bundle.hpp"
#include "common/base/error.hpp"

namespace beneath::mcp {

// Keeps the bundle on the workspace that the client's roots name. A change waits for the calls that are running, and
// later calls wait for the change: none ever acts on a workspace that the client has left.
class WorkspaceKeeper {
 public:
  // The workspace stays for as long as this is held.
  struct Lease {
    std::shared_ptr<Runtime> runtime;
    std::string session;  // Where calls with no handle are recorded.
    std::unique_ptr<WorkspaceKeeper, void (*)(WorkspaceKeeper*)> keeper;
  };

  explicit WorkspaceKeeper(BundleOptions options) : options_(std::move(options)) {}

  // Without --root, a start directory that will not do is no error yet, since the client's roots may.
  Result<> open();
  bool follows_roots() const { return !options_.root; }
  // Holds calls back until choose().
  void expect_roots();
  // The URI of the client's first root. Without one the workspace is the start directory's.
  void choose(const std::optional<std::string>& uri);

  // `before_waiting` is called if the workspace is not ready, and may refuse to wait.
  Result<Lease> acquire(const std::stop_token& stop, const std::function<bool()>& before_waiting);

 private:
  void release();
  void change_if_idle();
  void reopen_if_replaced();
  Result<> change_to(const std::optional<std::string>& uri);

  const BundleOptions options_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::unique_ptr<RuntimeBundle> bundle_;
  Result<> status_;  // Of the last change. Calls fail with it.
  std::string session_;
  std::optional<std::string> current_;
  std::optional<std::string> wanted_;
  bool expecting_ = false;
  int leases_ = 0;
};

// The path of a local file:// URI.
Result<std::string> path_of_uri(std::string_view uri);

}  // namespace beneath::mcp
