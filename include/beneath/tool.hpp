#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "beneath/error.hpp"

namespace beneath {

// Strings are bytes: a file name need not be UTF-8.
using Value = std::variant<bool, std::int64_t, double, std::string, std::vector<std::string>>;
using Fields = std::map<std::string, Value, std::less<>>;

constexpr std::size_t kMaxJsonBytes = 16 << 20;
constexpr int kMaxJsonDepth = 64;

// A tool's arguments from a JSON object. A null counts as left out.
Result<Fields> parse_arguments(std::string_view json);

struct Parameter {
  enum class Type { string, boolean, integer, number };
  std::string_view name;
  Type type = Type::string;
  bool required = false;
  std::string_view description;
  double minimum = 0;
};

struct ToolInfo {
  std::string_view name;
  std::string_view title;
  std::string_view description;
  std::span<const Parameter> parameters;
  std::string_view action;  // read, write or execute
  bool destructive = false;
  bool idempotent = false;
};

std::vector<ToolInfo> list_tools();
// Each tool with its arguments, for a person. Given a name, that tool alone, in full.
std::string tool_help(std::string_view name = {});

struct ToolResult {
  Code code = Code::ok;
  std::string content;  // Holds users' bytes as they are: escape it before printing.
  Fields metadata;

  bool ok() const { return code == Code::ok; }
};

// One line: {"ok":...,"code":...,"content":...,"metadata":{...}}. Invalid UTF-8 becomes U+FFFD.
std::string to_json(const ToolResult& result);

// What a gateway rule wants a person to decide.
struct Question {
  std::string tool;
  std::string action;
  std::string target;  // The resolved path from the root, or the command.
  std::string root;
  std::string rule;
  bool operator==(const Question&) const = default;
};

enum class Answer {
  deny,
  allow_once,
  allow_for_session,  // For this tool and target, until the Runtime ends. Never stored.
  unanswered,         // The call fails with `approval_required`.
};

// The callbacks run on the calling thread, and may be left empty.
struct CallOptions {
  std::string session;   // Gives `bash` its workdir, and records the call. Empty: the runtime's workdir, and no record.
  std::stop_token stop;  // Ends a command's whole tree, or a search. A change that has begun is finished.
  std::function<Answer(const Question&)> ask;
  // All of a command's output as it comes, in pieces that may split a character.
  std::function<void(std::string_view)> on_output;
  // Called once a call has taken 20 ms, then every second.
  std::function<void()> on_waiting;
  bool keep_workdir = false;  // A `workdir` argument becomes the session's.
  bool short_record = false;  // Record the call as compaction would leave it.
};

}  // namespace beneath
