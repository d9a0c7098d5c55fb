#include "launcher/tools/tool_manager.hpp"

#include <algorithm>

#include "common/base/path.hpp"
#include "common/base/text.hpp"
#include "launcher/explain/explain.hpp"
#include "launcher/tools/bash_tool.hpp"
#include "launcher/tools/git_view.hpp"

namespace beneath {
namespace {

constexpr std::size_t kMaxReportedDenials = 1000;
constexpr std::size_t kMaxFacts = 32;

bool is_search(FileOp op) { return op == FileOp::grep || op == FileOp::glob; }

// The argument that names a tool's first path; a search that names none starts at the root.
std::string first_path(const Tool& tool, const Fields& arguments) {
  const std::string& path = text_argument(arguments, tool.path);
  return path.empty() && is_search(*tool.op) ? "." : path;
}

void copy_arguments(const Fields& arguments, FileRequest& request) {
  const auto count = [&](std::string_view name, double otherwise) {
    return static_cast<std::uint64_t>(std::min(number_argument(arguments, name).value_or(otherwise), 1e15));
  };
  const bool edit = request.op == FileOp::edit;
  request.pattern = text_argument(arguments, edit ? "search_string" : "pattern");
  request.content = text_argument(arguments, edit ? "replace_string" : "content");
  request.glob = text_argument(arguments, "glob");
  request.offset = count("offset", 1);
  request.limit = count(is_search(request.op) ? "max_results" : "limit", 0);
  request.context = count("context", 0);
  request.replace_all = flag_argument(arguments, "replace_all");
  request.use_regex = flag_argument(arguments, "use_regex");
  request.ignore_case = flag_argument(arguments, "ignore_case");
  request.force = flag_argument(arguments, "force");
  request.overwrite = flag_argument(arguments, "overwrite");
}

ToolResult result_of(FileReply reply) {
  ToolResult result{reply.code, std::move(reply.content)};
  reply.metadata.resize(std::min(reply.metadata.size(), kMaxFacts));
  for (const Fact& fact : reply.metadata) {
    Value& value = result.metadata[std::string(clip(fact.name, 64))];
    if (fact.kind == Fact::Kind::boolean) value = fact.number != 0;
    if (fact.kind == Fact::Kind::number) value = static_cast<std::int64_t>(fact.number);
    if (fact.kind == Fact::Kind::text) value = std::string(clip(fact.text, kMaxContentBytes));
  }
  return result;
}

// A file tool's refused change, in the terms of the report.
Outcome as_outcome(const Tool& tool, const Error& error, const std::string& root) {
  Outcome outcome{.status = 1};
  const auto path = error.context.find("path");
  if (tool.info.action != "write" || path == error.context.end()) return outcome;
  Denial denial{.operation = std::string(tool.info.name), .target = normalize(join_path(root, path->second))};
  if (const auto rule = error.context.find("rule"); error.code == Code::protected_path && rule != error.context.end()) {
    denial.kind = Denial::Kind::protected_name;
    denial.rule = rule->second;
  } else if (error.code != Code::outside_workspace) {
    return outcome;
  }
  outcome.denials.push_back(std::move(denial));
  return outcome;
}

}  // namespace

ToolManager::ToolManager(Policy policy, WorkspaceSandbox sandbox, PermissionGateway gateway, ResidentHelper& resident)
    : policy_(std::move(policy)), sandbox_(std::move(sandbox)), gateway_(std::move(gateway)), resident_(resident) {}

ToolResult ToolManager::call(std::string_view name, const Fields& arguments, const std::string& workdir,
                             const CallOptions& options) {
  const auto tool = find_tool(name);
  if (!tool) return result_of(tool.error());
  if (const auto checked = check_arguments(**tool, arguments); !checked) return result_of(checked.error());

  Outcome outcome;
  auto done = (*tool)->op        ? call_file_tool(**tool, arguments, options)
              : name == kJobTool ? jobs_.call(arguments, options)
                                 : call_bash(**tool, arguments, workdir, options, outcome);
  if (!done) {
    outcome = as_outcome(**tool, done.error(), sandbox_.root());
    auto& context = done.error().context;
    context.emplace("tool", name);
    if (context.contains("path") && !context.contains("link")) context.emplace("target", context["path"]);
  }
  ToolResult result = done ? std::move(*done) : result_of(done.error());
  if (const auto written = report(outcome); !written) result.metadata["report_error"] = written.error().message;
  return result;
}

Result<ToolResult> ToolManager::call_bash(const Tool& tool, const Fields& arguments, const std::string& workdir,
                                          const CallOptions& options, Outcome& outcome) {
  const std::string& command = text_argument(arguments, "command");
  TRY(check_command(command));
  const std::string& chosen = text_argument(arguments, tool.path);
  const std::string usual = cat(workdir.starts_with('~') ? "./" : "", workdir);
  const CheckedPath start = TRY(sandbox_.check(chosen.empty() ? usual : chosen, tool.operation));
  Clearance clearance(gateway_, tool.info.name, sandbox_.root());
  clearance.add(tool.info.action, command);
  TRY(pass(clearance, options));

  const auto launch = [&] { return BashCommand::start(resident_, arguments, start, policy_.timeout); };
  if (flag_argument(arguments, "background")) {
    ToolResult started = TRY(jobs_.start(command, launch));
    started.metadata["workdir"] = start.relative();
    return started;
  }
  BashCommand running = TRY(launch());
  OutputBuffer output;
  const BashEnd end = TRY(running.finish([&](std::string_view bytes) { output.add(bytes); }, options));
  outcome = end.outcome;
  return end.with(output);
}

Result<ToolResult> ToolManager::call_file_tool(const Tool& tool, const Fields& arguments, const CallOptions& options) {
  if (policy_.read_only && tool.info.action == "write") {
    return refusal(Code::permission_denied,
                   {std::string(tool.info.name), "write", first_path(tool, arguments), sandbox_.root(), "--read-only"},
                   "the workspace is read-only");
  }
  Clearance clearance(gateway_, tool.info.name, sandbox_.root());
  FileRequest request = TRY(clear_paths(tool, arguments, clearance));
  TRY(pass(clearance, options));

  copy_arguments(arguments, request);
  Fd index;
  if (is_search(request.op)) {
    index = add_git_view(resident_.spec(), request);
    request.path_rules = clearance.search_rules();
  }
  return result_of(TRY(resident_.ask_worker(request, index.get(), options, policy_.timeout)));
}

Result<> ToolManager::pass(const Clearance& clearance, const CallOptions& options) {
  Result<> settled = options.stop.stop_requested() ? Result<>() : clearance.settle(approvals_, options);
  if (options.stop.stop_requested()) return fail(Code::cancelled, "the call was cancelled before it began");
  return settled;
}

Result<FileRequest> ToolManager::clear_paths(const Tool& tool, const Fields& arguments, Clearance& clearance) const {
  FileRequest request{.op = *tool.op};
  const std::string path = first_path(tool, arguments);
  const std::string& destination = text_argument(arguments, "destination_path");
  FileKind kind = FileKind::file;
  if (request.op == FileOp::move_file) {
    const auto move = sandbox_.check_move(path, destination);
    if (!move) return refuse_path(path, tool.operation, move.error(), clearance);
    request.path = move->source.relative();
    request.destination = move->destination.relative();
    kind = move->source.kind();
  } else {
    const auto checked = sandbox_.check(path, tool.operation);
    if (!checked) return refuse_path(path, tool.operation, checked.error(), clearance);
    request.path = checked->relative();
    kind = checked->kind();
    if (request.op == FileOp::copy_file) {
      request.destination = TRY(sandbox_.check(destination, Operation::write)).relative();
    }
  }

  // A move or an edit would give away what a rule keeps from being read.
  const bool writes = tool.operation != Operation::read;
  const bool reads = !writes || request.op == FileOp::move_file || request.op == FileOp::edit;
  const bool whole_tree = kind == FileKind::directory && tool.operation == Operation::remove;
  const auto add = [&](std::string_view action, const std::string& target) {
    clearance.add(action, target);
    return whole_tree ? clearance.add_tree(action, request.path, target) : Result<>();
  };
  if (writes) TRY(add("write", request.path));
  if (reads) TRY(add("read", request.path));
  if (!request.destination.empty()) TRY(add("write", request.destination));
  return request;
}

// Where a rule denies a path, the answer must not tell whether it exists.
Failure ToolManager::refuse_path(const std::string& path, Operation operation, Error error,
                                 const Clearance& clearance) const {
  if (error.code == Code::not_found && !gateway_.rules().empty()) {
    if (const auto place = sandbox_.check(path, Operation::write)) {
      const auto allowed = clearance.unless_denied(operation == Operation::read ? "read" : "write", place->relative());
      if (!allowed) return Failure(allowed.error());
    }
  }
  return Failure(std::move(error));
}

Result<> ToolManager::report(const Outcome& outcome) {
  if (policy_.report.empty()) return {};
  const std::lock_guard lock(report_mutex_);
  if (reported_ && outcome.denials.empty()) return {};
  Outcome& all = reported_ ? *reported_ : reported_.emplace();
  all.end = outcome.end;
  all.status = outcome.status;
  all.more_denials += outcome.more_denials;
  for (const Denial& denial : outcome.denials) {
    if (std::ranges::count(all.denials, denial) > 0) continue;
    if (all.denials.size() < kMaxReportedDenials) {
      all.denials.push_back(denial);
    } else {
      ++all.more_denials;
    }
  }
  return write_report(policy_.report, all, resident_.spec());
}

}  // namespace beneath
