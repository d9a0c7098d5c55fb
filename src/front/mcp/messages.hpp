#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "beneath/tool.hpp"

// The wire format, in both directions. Ids, tokens and results travel through the server as JSON text.
namespace beneath::mcp {

enum class RpcError {
  parse = -32700,
  invalid_request = -32600,
  method_not_found = -32601,
  invalid_params = -32602,
  unsupported_version = -32022,
};

// A client's answer to one of our requests, as far as we have a use for it.
struct Reply {
  bool failed = false;
  std::optional<std::string> first_root;
  Answer approval = Answer::unanswered;
};

struct Capabilities {
  bool roots = false;
  bool elicitation = false;
};

struct Message {
  enum class Kind { request, notification, response, invalid };
  Kind kind = Kind::invalid;
  std::string id;       // For a cancellation, that of the request to cancel.
  std::string refusal;  // For an invalid message, the whole answer; empty if none is due.
  std::string method;
  bool modern = false;        // Of the protocol's era from 2026-07-28, which has no handshake.
  std::string version;        // What `initialize` asks for.
  Capabilities capabilities;  // From `initialize`, or from a modern request.
  Reply reply;                // Of a response.

  std::string tool;
  Result<Fields> arguments;
  std::string progress_token;
  std::string request_state;
  std::optional<Reply> roots;     // From a modern call's inputResponses.
  std::optional<Reply> approval;  // The same.
};

// `version` is what the handshake asked for, if there has been one.
Message parse_message(std::string_view text, bool oversized, std::string_view version);

std::string error_response(const std::string& id, RpcError code, std::string_view message);
// `members` are those of the result, without its braces.
std::string response(const Message& request, std::string_view members);
std::string input_required(const Message& request, std::string_view members);
std::string request(const std::string& id, std::string_view members);
std::string progress(const std::string& token, std::int64_t seconds, std::string_view text);
std::string cancellation(const std::string& id);

std::string initialize_result(const std::string& wanted_version);
std::string discover_result();
std::string tools_result(bool modern);
// `note` is a second text block, for clients that show the model no structured content.
std::string call_result(const ToolResult& result, std::string_view note);

constexpr std::string_view kRootsRequest = R"("method":"roots/list")";
std::string approval_request(const Question& question);

}  // namespace beneath::mcp
