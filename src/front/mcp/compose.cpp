#include <array>
#include <vector>

#include "common/base/text.hpp"
#include "front/mcp/messages.hpp"
#include "front/mcp/versions.hpp"
#include "launcher/tools/json.hpp"

namespace beneath::mcp {
namespace {

constexpr std::string_view kServerInfo = R"({"name":"beneath","title":"Beneath","version":")" BENEATH_VERSION R"("})";
constexpr std::string_view kOffer =
    R"("capabilities":{"tools":{}},"instructions":"These tools work in one workspace, and the kernel keeps them )"
    R"(inside it. Paths are relative to the workspace root. Only the user can widen the sandbox or change the root, )"
    R"(so report a denial instead of looking for a way round it.")";
constexpr std::string_view kCacheHints = R"("cacheScope":"public","ttlMs":3600000)";
// Failures have this shape too, because some clients check them against it.
constexpr std::string_view kOutputSchema =
    R"({"type":"object","properties":{"ok":{"type":"boolean"},"code":{"type":"string"},"content":{"type":"string"},)"
    R"("metadata":{"type":"object"}},"required":["ok","code","content","metadata"]})";
constexpr Parameter kSession{"session", Parameter::Type::string, false,
                             "\"new\" for a session handle, or a handle from an earlier result. Within a session, the "
                             "last workdir given becomes the default."};

std::string_view boolean(bool value) { return value ? "true" : "false"; }

std::string input_schema(const ToolInfo& tool) {
  constexpr auto kTypes = std::to_array<std::string_view>({"string", "boolean", "integer", "number"});
  std::vector<Parameter> parameters(tool.parameters.begin(), tool.parameters.end());
  if (tool.name == "bash") parameters.push_back(kSession);
  std::vector<std::string> properties;
  std::vector<std::string> required;
  for (const Parameter& parameter : parameters) {
    const bool whole = parameter.type == Parameter::Type::integer;
    properties.push_back(cat('"', parameter.name, R"(":{"type":")", kTypes[static_cast<std::size_t>(parameter.type)],
                             R"(","description":)", json_string(parameter.description),
                             whole ? cat(R"(,"minimum":)", static_cast<int>(parameter.minimum)) : "", '}'));
    if (parameter.required) required.push_back(json_string(parameter.name));
  }
  return cat(R"({"type":"object","properties":{)", join(properties, ","), R"(},"required":[)", join(required, ","),
             R"(],"additionalProperties":false})");
}

std::string describe(const ToolInfo& tool) {
  const std::string title = json_string(tool.title);
  return cat(R"({"name":")", tool.name, R"(","title":)", title, R"(,"description":)", json_string(tool.description),
             R"(,"inputSchema":)", input_schema(tool), R"(,"outputSchema":)", kOutputSchema,
             R"(,"annotations":{"title":)", title, R"(,"readOnlyHint":)", boolean(tool.action == "read"),
             R"(,"destructiveHint":)", boolean(tool.destructive), R"(,"idempotentHint":)", boolean(tool.idempotent),
             R"(,"openWorldHint":)", boolean(tool.action == "execute"), "}}");
}

std::string envelope(const Message& request, std::string_view type, std::string_view members) {
  std::string text = cat(R"({"jsonrpc":"2.0","id":)", request.id, R"(,"result":{)", members);
  if (request.modern) {
    text += cat(members.empty() ? "" : ",", R"("resultType":")", type,
                R"(","_meta":{"io.modelcontextprotocol/serverInfo":)", kServerInfo, '}');
  }
  return std::move(text += "}}");
}

}  // namespace

std::string error_response(const std::string& id, RpcError code, std::string_view message) {
  return cat(R"({"jsonrpc":"2.0",)", id.empty() ? "" : cat(R"("id":)", id, ','), R"("error":{"code":)",
             static_cast<int>(code), R"(,"message":)", json_string(message), "}}");
}

std::string response(const Message& request, std::string_view members) {
  return envelope(request, "complete", members);
}

std::string input_required(const Message& request, std::string_view members) {
  return envelope(request, "input_required", members);
}

std::string request(const std::string& id, std::string_view members) {
  return cat(R"({"jsonrpc":"2.0","id":)", id, ',', members, '}');
}

std::string progress(const std::string& token, std::int64_t seconds, std::string_view text) {
  return cat(R"({"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":)", token,
             R"(,"progress":)", seconds, R"(,"message":)", json_string(text), "}}");
}

std::string cancellation(const std::string& id) {
  return cat(R"({"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":)", id, "}}");
}

std::string initialize_result(const std::string& wanted_version) {
  return cat(R"("protocolVersion":")", is_handshake_version(wanted_version) ? wanted_version : kHandshakeVersions[0],
             R"(","serverInfo":)", kServerInfo, ',', kOffer);
}

std::string discover_result() { return cat(R"("supportedVersions":)", version_list(), ',', kOffer, ',', kCacheHints); }

std::string tools_result(bool modern) {
  std::vector<std::string> tools;
  for (const ToolInfo& tool : list_tools()) tools.push_back(describe(tool));
  return cat(R"("tools":[)", join(tools, ","), ']', modern ? cat(',', kCacheHints) : "");
}

// The content is in both forms: some clients show the model only the text, and others only the structured content.
std::string call_result(const ToolResult& result, std::string_view note) {
  const std::string content = json_string(result.content);
  return cat(R"("content":[{"type":"text","text":)", content, '}',
             note.empty() ? "" : cat(R"(,{"type":"text","text":)", json_string(note), '}'), R"(],"structuredContent":)",
             to_json(result, content), R"(,"isError":)", boolean(!result.ok()));
}

std::string approval_request(const Question& question) {
  const std::string message =
      cat("Allow ", question.tool, " to ", question.action, " this, in ", printable(question.root), "? (",
          printable(question.rule), ")\n\n", printable(question.target, "\n"));
  return cat(R"("method":"elicitation/create","params":{"message":)", json_string(message),
             R"(,"requestedSchema":{"type":"object","properties":{"remember":{"type":"boolean","default":false,)"
             R"("title":"Do not ask about this again in this session"}}}})");
}

}  // namespace beneath::mcp
