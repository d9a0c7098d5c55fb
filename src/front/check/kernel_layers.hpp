#pragma once

#include <string>

#include "common/base/error.hpp"
#include "common/base/fd.hpp"
#include "front/check/finding.hpp"
#include "launcher/workspace/workspace_sandbox.hpp"

namespace beneath::check {

// Puts paths to the kernel, with attempts that change nothing whether or not they succeed.
class KernelLayers {
 public:
  // Confines the calling process to the root for good, as the file tools are.
  static Result<KernelLayers> confine(const std::string& root);

  // Fills in the two layers. It also refuses what the file's own permissions forbid.
  void attempt(Operation operation, Finding& finding) const;

 private:
  KernelLayers(std::string root, Fd root_fd) : root_(std::move(root)), root_fd_(std::move(root_fd)) {}

  Layer try_openat2(Operation operation, const Finding& finding) const;
  Layer try_landlock(Operation operation, const Finding& finding, std::string end) const;
  Layer try_reading(const std::string& path) const;
  Layer try_writing(const std::string& path) const;

  std::string root_;
  Fd root_fd_;
  std::string no_landlock_;  // Why not, if it could not be enforced.
};

}  // namespace beneath::check
