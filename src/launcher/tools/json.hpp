#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

#include "beneath/tool.hpp"
#include "common/base/error.hpp"

namespace beneath {

using Json = nlohmann::json;

// `too_large` past kMaxJsonBytes or kMaxJsonDepth, and otherwise `invalid_arguments` with the place of the mistake.
Result<Json> parse_json(std::string_view text);
// Takes the strings out of `object`.
Result<Fields> take_arguments(Json& object);

// Each gives one line, with invalid UTF-8 replaced.
std::string dump(const Json& value);
std::string json_string(std::string_view text);
// Strings are cut at `longest` bytes.
std::string to_json(const Fields& fields, std::size_t longest = kMaxJsonBytes);
// For a caller that has json_string(result.content) already.
std::string to_json(const ToolResult& result, std::string_view content);

}  // namespace beneath
