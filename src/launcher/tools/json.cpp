#include "launcher/tools/json.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "common/base/text.hpp"

namespace beneath {
namespace {

bool too_deep(std::string_view text) {
  int depth = 0;
  bool quoted = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '"') {
      quoted = !quoted;
    } else if (quoted) {
      if (c == '\\') ++i;
    } else if (c == '[' || c == '{') {
      if (++depth > kMaxJsonDepth) return true;
    } else if (c == ']' || c == '}') {
      --depth;
    }
  }
  return false;
}

}  // namespace

Result<Json> parse_json(std::string_view text) {
  if (text.size() > kMaxJsonBytes) return fail(Code::too_large, "the request is larger than the limit of 16 MiB");
  if (too_deep(text)) return fail(Code::too_large, cat("the JSON is nested more than ", kMaxJsonDepth, " deep"));
  try {
    return Json::parse(text);
  } catch (const Json::exception& error) {
    const std::string_view what = error.what();
    return fail(Code::invalid_arguments, cat("not valid JSON: ", clip(what.substr(what.find("] ") + 2), 300)));
  }
}

Result<Fields> take_arguments(Json& object) {
  if (!object.is_object()) return fail(Code::invalid_arguments, "the arguments must be a JSON object");
  Fields fields;
  for (auto& [name, value] : object.get_ref<Json::object_t&>()) {
    if (value.is_string()) {
      fields[name] = std::move(value.get_ref<std::string&>());
    } else if (value.is_boolean()) {
      fields[name] = value.get<bool>();
    } else if (value.is_number_unsigned()) {
      fields[name] = static_cast<std::int64_t>(std::min<std::uint64_t>(value.get<std::uint64_t>(), INT64_MAX));
    } else if (value.is_number_integer()) {
      fields[name] = value.get<std::int64_t>();
    } else if (value.is_number()) {
      fields[name] = value.get<double>();
    } else if (!value.is_null()) {
      return fail(Code::invalid_arguments,
                  cat("'", clip(name, 64), "' is an ", value.type_name(), ", which no tool takes"));
    }
  }
  return fields;
}

Result<Fields> parse_arguments(std::string_view json) {
  Json object = TRY(parse_json(json));
  return take_arguments(object);
}

std::string dump(const Json& value) { return value.dump(-1, ' ', false, Json::error_handler_t::replace); }

std::string json_string(std::string_view text) { return dump(Json(text)); }

std::string to_json(const Fields& fields, std::size_t longest) {
  Json object = Json::object();
  for (const auto& [name, value] : fields) {
    const auto* text = std::get_if<std::string>(&value);
    if (text != nullptr && text->size() > longest) {
      object[name] = cat(clip(*text, longest), " [", text->size(), " bytes in all]");
    } else {
      object[name] = std::visit([](const auto& held) { return Json(held); }, value);
    }
  }
  return dump(object);
}

std::string to_json(const ToolResult& result, std::string_view content) {
  return cat(R"({"ok":)", result.ok() ? "true" : "false", R"(,"code":")", name_of(result.code), R"(","content":)",
             content, R"(,"metadata":)", to_json(result.metadata), '}');
}

std::string to_json(const ToolResult& result) { return to_json(result, json_string(result.content)); }

}  // namespace beneath
