#include <cstdlib>
#include <string_view>
#include <vector>

#include "common/base/file.hpp"
#include "common/base/text.hpp"
#include "front/check/kernel_layers.hpp"
#include "front/check/options.hpp"
#include "front/check/render.hpp"
#include "launcher/policy/settings.hpp"
#include "launcher/workspace/workspace.hpp"
#include "launcher/workspace/workspace_sandbox.hpp"

namespace beneath::check {
namespace {

void complain(std::string_view message) {
  (void)write_all(STDERR_FILENO, cat("sandbox-check: ", printable(message), '\n'));
}

// The user's settings and the protected names bear only on writing, so the other operations are spared reading them.
Result<Spec> spec_for(const Workspace& workspace, Operation operation) {
  if (operation != Operation::write) return Spec{.names = {.root = workspace.root}};
  return compile_spec(workspace, TRY(load_settings(workspace, {}, {})), "");
}

Result<std::vector<Finding>> normalize_all(const Workspace& workspace, const Options& options) {
  Spec spec = TRY(spec_for(workspace, options.operation));
  const WorkspaceSandbox sandbox = TRY(WorkspaceSandbox::make(std::move(spec.names)));
  std::vector<Finding> findings;
  for (const std::string& path : options.paths) {
    Finding& finding = findings.emplace_back(Finding{.path = sandbox.unescaped(path)});
    if (auto checked = sandbox.check(path, options.operation, &finding.trace); !checked) {
      finding.refusal = std::move(checked.error());
    } else if (spec.read_only) {
      finding.refusal = Error{Code::permission_denied, "Beneath's config makes this workspace read-only"};
    }
  }
  return findings;
}

bool wants_colour() {
  const char* unwanted = std::getenv("NO_COLOR");
  return (unwanted == nullptr || *unwanted == '\0') && ::isatty(STDOUT_FILENO) == 1;
}

// Whether every path is allowed.
Result<bool> run(std::span<const std::string_view> args) {
  const Options options = TRY(parse_options(args));
  if (options.help || options.version) {
    TRY(write_all(STDOUT_FILENO, options.help ? kUsage : "sandbox-check " BENEATH_VERSION "\n"));
    return true;
  }
  const Workspace workspace = TRY(resolve_workspace(options.root, options.root));
  std::vector<Finding> findings = TRY(normalize_all(workspace, options));
  const KernelLayers kernel = TRY(KernelLayers::confine(workspace.root));
  const bool colour = !options.json && wants_colour();
  bool all_allowed = true;
  for (Finding& finding : findings) {
    kernel.attempt(options.operation, finding);
    TRY(write_all(STDOUT_FILENO, options.json
                                     ? render_json(finding, workspace.root)
                                     : cat(&finding == findings.data() ? "" : "\n",
                                           render_text(finding, workspace.root, name_of(options.operation), colour))));
    if (finding.layers_disagree()) {
      complain(cat("WARNING: THE LAYERS DISAGREE about ", finding.path,
                   ": unless it changed just now, one of them does not hold here; run `beneath verify`"));
    }
    all_allowed = all_allowed && finding.allowed();
  }
  return all_allowed;
}

}  // namespace
}  // namespace beneath::check

int main(int argc, char** argv) {
  const auto all_allowed = beneath::check::run(std::vector<std::string_view>(argv + 1, argv + argc));
  if (!all_allowed) beneath::check::complain(all_allowed.error().message);
  // We are confined by now, and exit handlers could not do their work.
  ::_exit(!all_allowed ? 2 : *all_allowed ? 0 : 1);
}
