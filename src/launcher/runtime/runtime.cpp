#include "beneath/runtime.hpp"

#include <ctime>

#include "common/base/file.hpp"
#include "common/base/path.hpp"
#include "common/base/text.hpp"
#include "launcher/history/history.hpp"
#include "launcher/runtime/candidates.hpp"
#include "launcher/runtime/state.hpp"
#include "launcher/tools/json.hpp"

namespace beneath {
namespace {

constexpr std::size_t kRecordedArgumentBytes = 4096;

HistoryEntry entry_for(std::string_view tool, const Fields& arguments, const ToolResult& result, bool brief) {
  HistoryEntry entry{.time = std::time(nullptr),
                     .tool = std::string(clip(tool, 64)),
                     .arguments = to_json(arguments, kRecordedArgumentBytes),
                     .code = std::string(name_of(result.code)),
                     .content = result.content,
                     .metadata = to_json(result.metadata, kRecordedArgumentBytes)};
  for (const std::string_view name : {"command", "pattern", "path", "source_path"}) {
    if (entry.subject.empty()) entry.subject = clip(text_argument(arguments, name), kRecordedArgumentBytes);
  }
  if (brief) fold(entry);
  return entry;
}

Result<ToolResult> call_in_session(Runtime::State& state, std::string_view tool, const Fields& arguments,
                                   const CallOptions& options) {
  const Activity::Ticket ticket = TRY(state.activity.begin(Activity::Kind::call));
  const std::string& session = options.session;
  if (session.empty()) return state.tools.call(tool, arguments, state.workspace.workdir, options);

  // Only a command needs the workdir, which another process may have moved.
  TRY(state.store.check(session));
  const std::string workdir = tool == "bash" ? TRY(state.store.info(session)).workdir : ".";
  ToolResult result = state.tools.call(tool, arguments, workdir, options);

  const std::string& used = text_argument(result.metadata, "workdir");
  Result<> stored;
  if (options.keep_workdir && tool == "bash" && !used.empty() && used != workdir) {
    stored = state.store.set_workdir(session, used);
  }
  if (stored) stored = state.store.append(session, entry_for(tool, arguments, result, options.short_record));
  // The tool has acted, so its result stands.
  if (!stored) result.metadata["history_error"] = stored.error().message;
  return result;
}

}  // namespace

Result<std::string> Runtime::State::from_workdir(const std::string& session, const std::string& path) {
  TRY(activity.check_current());
  if (path.empty() || path.find('\0') != std::string::npos) {
    return fail(Code::invalid_path, "a path cannot be empty or hold a NUL byte");
  }
  const std::string workdir = session.empty() ? "." : TRY(store.info(session)).workdir;
  return join_path(workdir == "." ? workspace.root : join_path(workspace.root, workdir), path);
}

Runtime::Runtime(std::unique_ptr<State> state) : state_(std::move(state)) {}
Runtime::~Runtime() = default;

const std::string& Runtime::workspace_root() const { return state_->workspace.root; }
const std::string& Runtime::workdir() const { return state_->workspace.workdir; }
const std::string& Runtime::state_directory() const { return state_->state_directory; }
pid_t Runtime::helper_pid() const { return state_->resident.pid(); }

Result<> Runtime::start() {
  const Activity::Ticket ticket = TRY(state_->activity.begin(Activity::Kind::call));
  TRY(state_->resident.helper());
  // A helper that has become another user keeps its own state elsewhere.
  if (state_->resident.spec().become) (void)make_directories(state_->state_directory, 0700);
  return {};
}

ToolResult Runtime::call(std::string_view tool, const Fields& arguments, const CallOptions& options) {
  Result<ToolResult> result = call_in_session(*state_, tool, arguments, options);
  return result ? std::move(*result) : result_of(result.error());
}

Result<std::string> Runtime::check_path(const std::string& path, PathUse use) const {
  TRY(state_->activity.check_current());
  Operation operation = use == PathUse::read ? Operation::read : Operation::chdir;
  if (use == PathUse::write) {
    if (state_->resident.spec().read_only) return fail(Code::permission_denied, "the workspace is read-only");
    operation = Operation::write;
  }
  return TRY(state_->sandbox.check(path, operation)).relative();
}

std::vector<std::string> Runtime::file_candidates(const std::string& typed, const std::string& session) const {
  return candidates(typed, [&](const std::string& path) -> Result<Fd> {
    const std::string absolute = TRY(state_->from_workdir(session, path));
    const std::string relative = TRY(check_path(absolute, PathUse::chdir));
    const Fd root = TRY(open_at(AT_FDCWD, workspace_root(), O_PATH | O_DIRECTORY));
    return open_beneath(root.get(), relative, O_RDONLY | O_DIRECTORY);
  });
}

Result<std::vector<StepInfo>> Runtime::steps(std::size_t most) const {
  TRY(state_->activity.check_current());
  return history::list_steps(workspace_root(), most);
}

Result<Changes> Runtime::changes(const StepChoice& choice) const {
  TRY(state_->activity.check_current());
  return history::changes(workspace_root(), choice);
}

Result<UndoResult> Runtime::undo(const UndoRequest& request) {
  const Activity::Ticket ticket = TRY(state_->activity.begin(Activity::Kind::call));
  if (state_->resident.spec().read_only) return fail(Code::permission_denied, "the workspace is read-only");
  return history::undo(state_->workspace, request, state_->resident.program());
}

std::string Runtime::new_session(std::string title) { return state_->store.new_draft(std::move(title), workdir()); }

Result<std::vector<SessionInfo>> Runtime::list_sessions() const {
  TRY(state_->activity.check_current());
  return state_->store.list();
}

Result<SessionInfo> Runtime::session_info(const std::string& session) const {
  return TRY(load_session(session, 0)).info;
}

Result<Session> Runtime::load_session(const std::string& session, std::int64_t last) const {
  TRY(state_->activity.check_current());
  return state_->store.load(session, last);
}

Result<std::string> Runtime::update_session_workdir(const std::string& session, const std::string& path) {
  const std::string absolute = TRY(state_->from_workdir(session, path));
  Result<std::string> workdir = check_path(absolute, PathUse::chdir);
  // As in a shell, ".." leads out of a workdir that has been removed.
  if (!workdir && workdir.error().code == Code::not_found && !check_path(TRY(state_->from_workdir(session, ".")))) {
    workdir = check_path(normalize(absolute), PathUse::chdir);
  }
  if (workdir) TRY(state_->store.set_workdir(session, *workdir));
  return workdir;
}

Result<Compaction> Runtime::compact_session(const std::string& session, std::int64_t keep) {
  const Activity::Ticket ticket = TRY(state_->activity.begin(Activity::Kind::compaction));
  return state_->store.compact(session, keep);
}

}  // namespace beneath
