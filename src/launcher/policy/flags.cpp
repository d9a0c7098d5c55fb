#include <algorithm>

#include "common/base/text.hpp"
#include "launcher/policy/keys.hpp"
#include "launcher/policy/settings.hpp"

namespace beneath {
namespace {

using policy::Key;

Failure unknown_flag(std::string_view flag, std::span<const std::string_view> own_flags) {
  std::vector<std::string_view> known{"root", "policy"};
  for (const Key& key : policy::keys()) known.push_back(key.name);
  for (const std::string_view own : own_flags) {
    if (own.starts_with("--")) known.push_back(own.substr(2, own.find('=') - 2));
  }
  const std::string_view name = flag.substr(std::min(flag.find_first_not_of('-'), flag.size()));
  return fail(Code::invalid_arguments, cat("unknown flag '", flag, "'", policy::likely_intent(name, known, "--")));
}

Result<> take_flag(PolicyFlags& flags, std::string_view flag, const Key* key, const std::string& value) {
  if (key != nullptr) return set_value(flags.policy, *key, value, {});
  if (value.empty()) return fail(Code::invalid_arguments, "the value is empty");
  if (flag == "--policy") {
    flags.policy_files.push_back(TRY(policy::absolute_path(value, {})));
  } else if (flag != "--root") {
    flags.rest.push_back(cat(flag, '=', value));
  } else if (std::exchange(flags.root, value)) {
    return fail(Code::invalid_arguments, "there can be only one; grant another tree with --write");
  }
  return {};
}

}  // namespace

Result<PolicyFlags> parse_policy_flags(std::span<const std::string> args, std::span<const std::string_view> own_flags,
                                       bool operands_end_flags) {
  const auto is_own = [&](std::string_view flag) { return std::ranges::find(own_flags, flag) != own_flags.end(); };
  PolicyFlags flags;
  auto next = args.begin();
  while (next != args.end()) {
    const bool operand = next->size() < 2 || !next->starts_with('-');
    if (operand && operands_end_flags) break;
    const std::string& arg = *next++;
    if (arg == "--") break;
    if (operand || (!arg.ends_with('=') && is_own(arg))) {
      flags.rest.push_back(arg);
      continue;
    }

    const std::size_t equals = arg.find('=');
    const std::string flag = arg.substr(0, equals);
    const Key* key = flag.starts_with("--") ? policy::find_key(flag.substr(2)) : nullptr;
    if (key == nullptr && flag != "--root" && flag != "--policy" && !is_own(flag) && !is_own(flag + '=')) {
      return unknown_flag(flag, own_flags);
    }
    const bool takes_value = key != nullptr ? !key->value.empty() : !is_own(flag);
    std::string value;
    if (equals != std::string::npos) {
      if (!takes_value) return fail(Code::invalid_arguments, cat(flag, " takes no value"));
      value = arg.substr(equals + 1);
    } else if (takes_value) {
      if (next == args.end() || next->starts_with("--")) return fail(Code::invalid_arguments, flag + " needs a value");
      value = *next++;
    }
    if (const auto taken = take_flag(flags, flag, key, value); !taken) {
      return fail(Code::invalid_arguments, cat(flag, ": ", taken.error().message));
    }
  }
  flags.rest.insert(flags.rest.end(), next, args.end());
  return flags;
}

std::string policy_flags_help() {
  std::string text;
  const auto line = [&](std::string_view name, std::string_view value, std::string_view help) {
    std::string usage = cat("  --", name, ' ', value);
    usage.resize(28, ' ');
    text += cat(usage, help, '\n');
  };
  line("root", "DIR", "the workspace; by default the enclosing repository");
  for (const Key& key : policy::keys()) line(key.name, key.value, key.help);
  line("policy", "FILE", "read these keys from a JSON file");
  return text;
}

}  // namespace beneath
