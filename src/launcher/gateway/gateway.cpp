#include "launcher/gateway/gateway.hpp"

#include <fnmatch.h>

#include <algorithm>

#include "common/base/path.hpp"
#include "common/base/text.hpp"

namespace beneath {
namespace {

constexpr std::string_view kSeparators = "\n\r;&|()`{}";

bool wildcard_matches(const std::string& pattern, const std::string& text) {
  return ::fnmatch(pattern.c_str(), text.c_str(), FNM_NOESCAPE) == 0;
}

std::string single_spaced(std::string_view text) {
  std::string out;
  for (const char c : trim(text)) {
    const bool blank = c == ' ' || c == '\t';
    if (!blank || !out.ends_with(' ')) out += blank ? ' ' : c;
  }
  return out;
}

// A final " *" stands for any arguments or none.
bool simple_command_matches(const std::string& pattern, const std::string& command) {
  return wildcard_matches(pattern, command) || (pattern.ends_with(" *") && wildcard_matches(pattern, command + ' '));
}

// An allow must cover the whole command, so no wildcard may stand for something that runs or redirects.
bool allow_covers(const std::string& pattern, const std::string& command) {
  if (command == pattern) return true;
  return command.find_first_of(cat(kSeparators, "<>$")) == std::string::npos &&
         simple_command_matches(pattern, command);
}

// A deny or an ask need only meet one part of the command, whatever arguments follow.
bool objection_meets(const std::string& pattern, const std::string& command) {
  const std::string with_arguments = pattern + " *";
  if (simple_command_matches(with_arguments, command)) return true;
  std::string lines = command;
  std::ranges::replace_if(lines, [](char c) { return kSeparators.find(c) != std::string_view::npos; }, '\n');
  return std::ranges::any_of(split(lines, '\n'), [&](std::string_view part) {
    part = trim(part);
    for (const std::string_view keyword :
         {"then ", "else ", "do ", "if ", "elif ", "while ", "until ", "! ", "time "}) {
      if (part.starts_with(keyword)) part.remove_prefix(keyword.size());
    }
    return simple_command_matches(with_arguments, std::string(part));
  });
}

bool command_matches(const PermissionRule& rule, const std::string& command) {
  const auto matches = rule.decision == Decision::allow ? allow_covers : objection_meets;
  return matches(single_spaced(rule.target), single_spaced(command));
}

std::vector<std::string> globs_for(std::string_view target) {
  while (target.starts_with("./")) target.remove_prefix(2);
  if (target.ends_with("/**")) target.remove_suffix(3);
  while (target.ends_with('/')) target.remove_suffix(1);
  if (target.empty() || target == "." || target == "**") return {target.empty() ? "/**" : "**"};
  return {std::string(target), cat(target, "/**")};
}

std::string label_of(const PermissionRule& rule, std::size_t number) {
  const Decision decision = rule.decision;
  std::string label = cat("rule ", number, ": ");
  label += decision == Decision::allow ? "allow" : decision == Decision::deny ? "deny" : "ask";
  for (const std::string* field : {&rule.tool, &rule.action, &rule.target}) {
    if (!field->empty()) label += cat(' ', *field);
  }
  return label;
}

}  // namespace

bool PermissionGateway::Rule::concerns(std::string_view tool, std::string_view action) const {
  return (given.action.empty() || given.action == action) &&
         (given.tool.empty() || wildcard_matches(given.tool, std::string(tool)));
}

Result<PermissionGateway> PermissionGateway::make(std::string root, const std::vector<PermissionRule>& rules,
                                                  const std::vector<ToolInfo>& tools) {
  PermissionGateway gateway(std::move(root));
  for (const PermissionRule& given : rules) {
    Rule rule{given, label_of(given, gateway.rules_.size() + 1)};
    const auto refuse = [&](std::string_view why) { return fail(Code::invalid_config, cat(rule.label, ": ", why)); };
    bool on_commands = false;
    bool on_paths = false;
    for (const ToolInfo& tool : tools) {
      (tool.action == "execute" ? on_commands : on_paths) |=
          rule.concerns(tool.name, tool.action) || (tool.action == "write" && rule.concerns(tool.name, "read"));
    }
    if (!on_commands && !on_paths)
      return refuse("no tool that takes rules has this name and action; `beneath tool --help` lists them");
    if (on_paths && !given.target.empty()) {
      if (given.target.starts_with("~/")) return refuse("write the target from the root, or as an absolute path");
      rule.covers = globs_for(given.target);
      for (const std::string& pattern : rule.covers) {
        auto glob = Glob::compile(pattern);
        if (!glob) return refuse(glob.error().message);
        rule.globs.push_back(std::move(*glob));
      }
    }
    gateway.rules_.push_back(std::move(rule));
  }
  return gateway;
}

std::string PermissionGateway::spelled_for(const Rule& rule, const std::string& path) const {
  if (!rule.covers.front().starts_with('/')) return path;
  return path == "." ? root_ : join_path(root_, path);
}

const PermissionGateway::Rule* PermissionGateway::objection(std::string_view tool, std::string_view action,
                                                            const std::string& target) const {
  const auto first = std::ranges::find_if(rules_, [&](const Rule& rule) {
    if (!rule.concerns(tool, action)) return false;
    if (rule.given.target.empty()) return true;
    if (action == "execute") return command_matches(rule.given, target);
    return std::ranges::any_of(rule.globs, [&](const Glob& glob) { return glob.matches(spelled_for(rule, target)); });
  });
  return first == rules_.end() || first->given.decision == Decision::allow ? nullptr : &*first;
}

bool PermissionGateway::may_object_below(std::string_view tool, std::string_view action,
                                         const std::string& directory) const {
  return std::ranges::any_of(rules_, [&](const Rule& rule) {
    return rule.given.decision != Decision::allow && rule.concerns(tool, action) &&
           (rule.globs.empty() || rule.globs.back().may_match_below(spelled_for(rule, directory)));
  });
}

}  // namespace beneath
