#include "sandbox-helper/executor/ignore_rules.hpp"

#include "common/base/path.hpp"
#include "common/base/text.hpp"
#include "sandbox-helper/executor/content.hpp"

namespace beneath::executor {
namespace {

std::string_view without_trailing_spaces(std::string_view line) {
  std::size_t end = 0;
  for (std::size_t at = 0; at < line.size(); ++at) {
    if (line[at] == ' ') continue;
    if (line[at] == '\\') ++at;
    end = at + 1;
  }
  return line.substr(0, end);
}

}  // namespace

IgnoreRules::IgnoreRules(std::string_view text) {
  for (std::string_view line : split(without_bom(text), '\n')) {
    if (line.ends_with('\r')) line.remove_suffix(1);
    if (!line.starts_with('#')) add(without_trailing_spaces(line));
  }
}

void IgnoreRules::add(std::string_view line) {
  const bool negated = line.starts_with('!');
  if (negated) line.remove_prefix(1);
  const bool directories_only = line.ends_with('/');
  if (directories_only) line.remove_suffix(1);
  const bool on_name = line.find('/') == std::string_view::npos;
  if (line.starts_with('/')) line.remove_prefix(1);
  auto glob = Glob::compile(line, Glob::Dialect::git);
  if (line.empty() || !glob) return;  // To git, a malformed pattern matches nothing.

  Bucket* bucket = &others_;
  if (!glob->suffix().empty()) {
    bucket = &by_last_byte_[glob->suffix().back() % kBuckets];
  } else if (on_name && !glob->prefix().empty()) {
    bucket = &by_first_byte_of_name_[glob->prefix().front() % kBuckets];
  }
  bucket->push_back(static_cast<std::uint32_t>(rules_.size()));
  rules_.push_back({std::move(*glob), negated, directories_only, on_name});
}

std::optional<bool> IgnoreRules::ignores(std::string_view path, bool is_directory) const {
  const std::string_view name = last_component(path);
  if (name.empty()) return std::nullopt;
  const Rule* last = nullptr;
  for (const Bucket* bucket :
       {&by_last_byte_[name.back() % kBuckets], &by_first_byte_of_name_[name.front() % kBuckets], &others_}) {
    for (std::size_t i = bucket->size(); i-- > 0;) {
      const Rule& rule = rules_[(*bucket)[i]];
      if (last != nullptr && &rule < last) break;
      if ((is_directory || !rule.directories_only) && rule.glob.matches(rule.on_name ? name : path)) last = &rule;
    }
  }
  if (last == nullptr) return std::nullopt;
  return !last->negated;
}

}  // namespace beneath::executor
