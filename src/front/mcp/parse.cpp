#include <nlohmann/json.hpp>

#include "common/base/text.hpp"
#include "front/mcp/messages.hpp"
#include "front/mcp/transport.hpp"
#include "front/mcp/versions.hpp"
#include "launcher/tools/json.hpp"

namespace beneath::mcp {
namespace {

// Null where `object` is no object or lacks the member, so that a chain of look-ups needs no checks.
const Json& member(const Json& object, const char* name) {
  static const Json missing;
  const auto found = object.find(name);
  return found == object.end() ? missing : *found;
}

std::string text_of(const Json& value) { return value.is_string() ? value.get<std::string>() : ""; }

std::string id_of(const Json& value) { return value.is_string() || value.is_number_integer() ? dump(value) : ""; }

Capabilities capabilities_of(const Json& declared) {
  // A client that can only open URLs cannot show our form.
  const Json& elicitation = member(declared, "elicitation");
  return {member(declared, "roots").is_object(),
          elicitation.is_object() && (elicitation.contains("form") || !elicitation.contains("url"))};
}

Reply reply_of(const Json& result) {
  Reply reply{.failed = !result.is_object()};
  if (const Json& roots = member(result, "roots"); roots.is_array() && !roots.empty()) {
    reply.first_root = text_of(member(roots.front(), "uri"));
  }
  const std::string action = text_of(member(result, "action"));
  if (action == "decline") reply.approval = Answer::deny;
  if (action == "accept") {
    const Json& remember = member(member(result, "content"), "remember");
    reply.approval = remember.is_boolean() && remember.get<bool>() ? Answer::allow_for_session : Answer::allow_once;
  }
  return reply;
}

Message refused(const std::string& id, RpcError code, std::string_view why) {
  return {.refusal = error_response(id, code, why)};
}

Message unsupported(const std::string& id, const std::string& version) {
  return {.refusal = cat(R"({"jsonrpc":"2.0","id":)", id, R"(,"error":{"code":)",
                         static_cast<int>(RpcError::unsupported_version),
                         R"(,"message":"unsupported protocol version","data":{"requested":)",
                         json_string(clip(version, 64)), R"(,"supported":)", version_list(), "}}}")};
}

Message read_call(Message message, Json& params) {
  if (!member(params, "name").is_string())
    return refused(message.id, RpcError::invalid_params, "a tool's name is needed");
  message.tool = text_of(params["name"]);
  if (Json& arguments = params["arguments"]; !arguments.is_null()) {
    if (!arguments.is_object()) return refused(message.id, RpcError::invalid_params, "arguments must be an object");
    message.arguments = take_arguments(arguments);
  }
  message.progress_token = id_of(member(member(params, "_meta"), "progressToken"));
  if (!message.modern) return message;
  message.request_state = text_of(member(params, "requestState"));
  const Json& responses = member(params, "inputResponses");
  if (responses.contains("roots")) message.roots = reply_of(member(responses, "roots"));
  if (responses.contains("approval")) message.approval = reply_of(member(responses, "approval"));
  return message;
}

Message read_request(Message message, Json& params) {
  message.kind = Message::Kind::request;
  if (message.method == "initialize") {
    message.version = text_of(member(params, "protocolVersion"));
    message.capabilities = capabilities_of(member(params, "capabilities"));
    return message;
  }
  const Json& meta = member(params, "_meta");
  if (const Json& version = member(meta, "io.modelcontextprotocol/protocolVersion"); !version.is_null()) {
    message.modern = text_of(version) == kModernVersion;
    if (!message.modern && !is_handshake_version(text_of(version))) return unsupported(message.id, text_of(version));
  }
  if (message.modern) {
    const Json& declared = member(meta, "io.modelcontextprotocol/clientCapabilities");
    if (!declared.is_object()) {
      return refused(message.id, RpcError::invalid_params, "_meta lacks io.modelcontextprotocol/clientCapabilities");
    }
    message.capabilities = capabilities_of(declared);
  }
  message.modern |= message.method == "server/discover";
  return message.method == "tools/call" ? read_call(std::move(message), params) : message;
}

}  // namespace

Message parse_message(std::string_view text, bool oversized, std::string_view version) {
  const auto malformed = [&](const std::string& id, RpcError code, std::string_view why) {
    return refused(id.empty() ? unknown_id(version) : id, code, why);
  };
  if (oversized) {
    return malformed(salvage_id(text), RpcError::invalid_request, "the message is larger than the limit of 16 MiB");
  }
  if (trim(text).empty()) return {};
  Result<Json> parsed = parse_json(text);
  if (!parsed) {
    const RpcError code = parsed.error().code == Code::too_large ? RpcError::invalid_request : RpcError::parse;
    return malformed(salvage_id(text), code, parsed.error().message);
  }
  Json& json = *parsed;
  if (!json.is_object())
    return malformed("", RpcError::invalid_request, "a message must be one JSON object, not a batch");

  Message message{.id = id_of(member(json, "id")), .method = text_of(member(json, "method"))};
  if (!json.contains("method") && (json.contains("result") || json.contains("error"))) {
    message.kind = Message::Kind::response;
    message.reply = reply_of(member(json, "result"));
    return message;
  }
  if (text_of(member(json, "jsonrpc")) != "2.0" || message.method.empty()) {
    return malformed(message.id, RpcError::invalid_request, R"(a request needs "jsonrpc":"2.0" and a method)");
  }
  Json& params = json["params"];
  if (!json.contains("id")) {
    message.kind = Message::Kind::notification;
    message.id = id_of(member(params, "requestId"));
    return message;
  }
  if (message.id.empty()) return malformed("", RpcError::invalid_request, "an id must be a string or a whole number");
  if (!params.is_null() && !params.is_object()) {
    return refused(message.id, RpcError::invalid_params, "params must be an object");
  }
  return read_request(std::move(message), params);
}

}  // namespace beneath::mcp
