#include "front/mcp/server.hpp"

#include <algorithm>
#include <chrono>

#include "common/base/text.hpp"
#include "common/base/thread_pool.hpp"
#include "front/mcp/asking.hpp"
#include "front/mcp/workspace_keeper.hpp"
#include "launcher/tools/registry.hpp"

namespace beneath::mcp {
namespace {

// A script may pipe its requests in and close the input at once, while a client that closes it wants us gone.
constexpr auto kGraceAfterInput = std::chrono::seconds(3);
constexpr std::size_t kProgressBytes = 200;

struct RunningCall {
  Message request;
  ThreadPool::Turn& turn;
  Capabilities client;
  std::stop_source stop;
  bool withdrawn = false;  // The client cancelled it, and expects no answer.
  Rounds::State round;
};

// Tells the client once a second that a call is alive, with its latest line of output.
class Progress {
 public:
  Progress(Transport& transport, const std::string& token) : transport_(transport), token_(token) {}

  void add(std::string_view output) {
    latest_ += output.substr(output.size() - std::min(output.size(), kProgressBytes));
    latest_.erase(0, latest_.size() - std::min(latest_.size(), kProgressBytes));
  }

  void tick() {
    if (token_.empty() || seconds_++ == 0) return;
    const std::string_view text = trim(latest_);
    const std::string line = printable(text.substr(text.find_last_of("\r\n") + 1));
    transport_.send(progress(token_, seconds_ - 1, line.empty() ? "running" : line));
  }

 private:
  Transport& transport_;
  const std::string& token_;
  std::string latest_;
  std::int64_t seconds_ = 0;
};

// What the content alone would not tell the model.
std::string note_on(const ToolResult& result) {
  std::vector<std::string> facts;
  if (!result.ok()) facts.push_back(cat("code: ", name_of(result.code)));
  if (const auto status = number_argument(result.metadata, "exit_code"); status && !result.ok()) {
    facts.push_back(cat("exit code: ", static_cast<int>(*status)));
  }
  if (result.metadata.contains("session")) facts.push_back("session: " + text_argument(result.metadata, "session"));
  return facts.empty() ? "" : cat('[', join(facts, ", "), ']');
}

class Server {
 public:
  Server(BundleOptions options, int in, int out) : transport_(in, out), workspace_(std::move(options)) {}

  Result<> run() {
    TRY(workspace_.open());
    ThreadPool().take_turns([this](ThreadPool::Turn& turn) { return step(turn); });
    return {};
  }

 private:
  bool step(ThreadPool::Turn& turn) {
    std::optional<Transport::Line> line;
    if (!transport_.closed()) line = transport_.receive();
    if (!line) {
      wind_up();
      return false;
    }
    Message message = parse_message(line->text, line->oversized, version_);
    line.reset();
    switch (message.kind) {
      case Message::Kind::request:
        on_request(std::move(message), turn);
        break;
      case Message::Kind::notification:
        on_notification(message);
        break;
      case Message::Kind::response:
        on_response(message);
        break;
      case Message::Kind::invalid:
        if (!message.refusal.empty()) transport_.send(std::move(message.refusal));
        break;
    }
    return true;
  }

  void wind_up() {
    std::unique_lock lock(mutex_);
    if (!transport_.closed()) call_ended_.wait_for(lock, kGraceAfterInput, [&] { return calls_.empty(); });
    for (RunningCall* call : calls_) call->stop.request_stop();
  }

  void on_request(Message message, ThreadPool::Turn& turn) {
    const std::string& method = message.method;
    if (method == "tools/call") return on_call(std::move(message), turn);
    if (method == "tools/list") return transport_.send(response(message, tools_result(message.modern)));
    if (method == "server/discover") return transport_.send(response(message, discover_result()));
    if (method == "ping") return transport_.send(response(message, ""));
    if (method == "initialize") {
      client_ = message.capabilities;
      version_ = message.version;
      return transport_.send(response(message, initialize_result(message.version)));
    }
    transport_.send(error_response(message.id, RpcError::method_not_found, cat("no method '", clip(method, 64), "'")));
  }

  void on_notification(const Message& message) {
    if (message.method == "notifications/roots/list_changed") request_roots();
    if (message.method == "notifications/initialized" && roots_asked_ == 0) request_roots();
    if (message.method != "notifications/cancelled") return;
    const std::lock_guard lock(mutex_);
    for (RunningCall* call : calls_) {
      if (call->request.id != message.id) continue;
      call->withdrawn = true;
      call->stop.request_stop();
    }
  }

  std::string roots_request_id() const { return cat("\"roots-", roots_asked_, '"'); }

  void request_roots() {
    if (!client_.roots || !workspace_.follows_roots()) return;
    ++roots_asked_;
    workspace_.expect_roots();
    transport_.send(request(roots_request_id(), kRootsRequest));
  }

  void on_response(const Message& message) {
    if (roots_asked_ == 0 || message.id != roots_request_id()) return elicitations_.deliver(message);
    if (!message.reply.failed) first_root_ = message.reply.first_root;
    workspace_.choose(first_root_);
  }

  void on_call(Message message, ThreadPool::Turn& turn) {
    if (const auto tool = find_tool(message.tool); !tool) {
      return transport_.send(error_response(message.id, RpcError::invalid_params, tool.error().message));
    }
    const Capabilities client = message.modern ? message.capabilities : client_;
    RunningCall call{std::move(message), turn, client};
    if (!prepare(call)) return;
    {
      const std::lock_guard lock(mutex_);
      calls_.push_back(&call);
    }
    Result<ToolResult> result = perform(call);
    std::unique_lock lock(mutex_);
    std::erase(calls_, &call);
    call_ended_.notify_all();
    lock.unlock();
    if (call.withdrawn) return;
    if (call.round.pending) return transport_.send(ask_in_next_round(call));
    if (!result) result = result_of(result.error());
    transport_.send(response(call.request, call_result(*result, note_on(*result))));
  }

  // Takes in what the client has answered so far. False if the call cannot go ahead before it has named its roots.
  bool prepare(RunningCall& call) {
    const Message& message = call.request;
    if (!message.modern) {
      if (roots_asked_ == 0) request_roots();
      return true;
    }
    if (auto round = rounds_.resume(message.request_state, message.approval)) {
      call.round = std::move(*round);
    } else if (call.client.roots && workspace_.follows_roots()) {
      // This era has no notice of a change, so the roots are asked for with every call.
      if (!message.roots) {
        transport_.send(input_required(message, cat(R"("inputRequests":{"roots":{)", kRootsRequest, "}}")));
        return false;
      }
      workspace_.choose(message.roots->first_root);
    }
    return true;
  }

  Result<ToolResult> perform(RunningCall& call) {
    Fields arguments = TRY(std::move(call.request.arguments));
    // A command is taken to be slow from the start, or each of several would hold up the next.
    if (call.request.tool == "bash" && !call.turn.pass()) {
      return fail(Code::busy, "too many calls are running; try again when some have ended");
    }
    const auto lease = TRY(workspace_.acquire(call.stop.get_token(), [&] { return call.turn.pass(); }));

    std::string handle;
    if (const auto given = arguments.extract("session")) {
      const auto* text = std::get_if<std::string>(&given.mapped());
      if (text == nullptr) return fail(Code::invalid_arguments, "'session' must be a string");
      handle = *text == "new" ? lease.runtime->new_session("beneath mcp") : *text;
      if (const auto known = lease.runtime->session_info(handle); !handle.empty() && !known) {
        return fail(known.error().code, known.error().message + R"(; the session "new" starts one)");
      }
    }

    Progress progress(transport_, call.request.progress_token);
    const auto on_waiting = [&] {
      call.turn.pass();
      progress.tick();
      if (transport_.closed()) call.stop.request_stop();
    };
    ToolResult result = lease.runtime->call(call.request.tool, arguments,
                                            {.session = handle.empty() ? lease.session : handle,
                                             .stop = call.stop.get_token(),
                                             .ask = [&](const Question& question) { return ask(call, question); },
                                             .on_output = [&](std::string_view output) { progress.add(output); },
                                             .on_waiting = on_waiting,
                                             .keep_workdir = !handle.empty(),
                                             .short_record = handle.empty()});
    if (!handle.empty()) result.metadata["session"] = handle;
    return result;
  }

  Answer ask(RunningCall& call, const Question& question) {
    if (!call.client.elicitation) return Answer::unanswered;
    if (!call.request.modern) {
      return call.turn.pass() ? elicitations_.ask(question, call.stop.get_token()) : Answer::unanswered;
    }
    for (const auto& [asked, answer] : call.round.answers) {
      if (asked == question) return answer;
    }
    call.round.pending = question;
    return Answer::unanswered;
  }

  std::string ask_in_next_round(RunningCall& call) {
    const std::string question = approval_request(*call.round.pending);
    const std::string token = rounds_.suspend(std::move(call.round));
    return input_required(call.request,
                          cat(R"("inputRequests":{"approval":{)", question, R"(}},"requestState":")", token, '"'));
  }

  Transport transport_;
  WorkspaceKeeper workspace_;
  Elicitations elicitations_{transport_};
  Rounds rounds_;

  // Touched only by the thread that has the turn.
  Capabilities client_;
  std::string version_;
  std::uint64_t roots_asked_ = 0;
  std::optional<std::string> first_root_;

  std::mutex mutex_;
  std::condition_variable call_ended_;
  std::vector<RunningCall*> calls_;
};

}  // namespace

Result<> serve(BundleOptions options, int in, int out) { return Server(std::move(options), in, out).run(); }

}  // namespace beneath::mcp
