#include "launcher/policy/carry/loose_files.hpp"

#include "common/base/text.hpp"
#include "launcher/policy/carry/document.hpp"
#include "launcher/policy/carry/scrub.hpp"

namespace beneath::carry {
namespace {

std::string ending_of(std::string_view name) {
  const std::size_t dot = name.rfind('.');
  return dot == std::string_view::npos || dot == 0 ? "" : ascii_lower(name.substr(dot));
}

void scrub_tree(Node& node, bool is_secret, std::string_view flag) {
  if (node.is_scalar()) {
    const bool is_harmless = node.text.empty() || node.text == "null" || is_switch(node.text);
    std::string clean = is_secret && !is_harmless && !referenced_variable(node.text) ? std::string(kRemoved)
                                                                                     : scrub_argument(flag, node.text);
    if (clean != node.text) node = {Node::Kind::text, node.key, std::move(clean)};
    return;
  }
  const bool is_list = node.kind == Node::Kind::list;
  // A browser saves cookies and storage as a list of names and values.
  const bool is_stored = !is_list && node.find("name") != nullptr && (is_secret || node.find("domain") != nullptr);
  std::string before;
  for (Node& child : node.children) {
    const bool holds_secrets = is_listed("cookies localStorage sessionStorage", child.key) ||
                               names_a_credential(child.key) || (is_stored && child.key == "value") ||
                               (is_secret && (is_list || node.key == "cookies"));
    scrub_tree(child, holds_secrets, before);
    if (is_list) before = child.text;
  }
}

}  // namespace

bool is_named_like_a_credential(std::string_view name) {
  const std::string lower = ascii_lower(name);
  if (lower.starts_with(".env")) return true;
  const std::string ending = ending_of(name);
  if (is_listed(".md .py .js .ts .sh", ending)) return false;
  const std::string stem = lower.substr(0, lower.size() - ending.size());
  return is_listed(".env .pem .key .p12 .pfx .jks .keystore", ending) || names_a_credential(stem) ||
         is_listed(".netrc .npmrc .pypirc id_rsa id_ecdsa id_ed25519 secrets tokens cookies client_secret*", stem);
}

std::optional<std::string> scrub_data_file(std::string_view name, std::string_view text) {
  const std::string ending = ending_of(name);
  const bool is_tree = is_listed(".json .yaml .yml .toml", ending);
  if (!is_tree && !is_listed(".jsonc .jsonl .ini .cfg .conf .properties", ending)) return std::nullopt;
  if (is_tree) {
    const Format& format = *find_format(ending == ".yml" ? "yaml" : ending.substr(1));
    // Unlike settings, data may be a list.
    const auto tree = ending == ".json" && trim(text).starts_with('[') ? parse_json(text) : parse(format, text);
    if (tree) {
      Node clean = *tree;
      scrub_tree(clean, false, "");
      return clean == *tree ? std::nullopt : std::optional(format.write(clean));
    }
  }
  std::string clean = scrub(text, Text::setting);
  return clean == text ? std::nullopt : std::optional(std::move(clean));
}

}  // namespace beneath::carry
