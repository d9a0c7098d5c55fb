#include "launcher/policy/keys.hpp"

#include <algorithm>
#include <array>
#include <climits>
#include <cmath>
#include <numeric>

#include "common/base/file.hpp"
#include "common/base/glob.hpp"
#include "common/base/path.hpp"
#include "common/base/text.hpp"
#include "common/net/grants.hpp"
#include "common/plan/plan.hpp"

namespace beneath::policy {
namespace {

Result<> check_host_grant(const std::string& grant) {
  TRY(net::HostGrant::parse(grant));
  return {};
}

Failure bad_value(std::string message) { return fail(Code::invalid_arguments, std::move(message)); }

Result<> check_glob(const std::string& pattern) {
  if (pattern.starts_with('/') || cat('/', pattern, '/').find("/../") != std::string::npos) {
    return bad_value(cat("'", pattern, "' must be a glob from the root, without a leading / or .."));
  }
  TRY(Glob::compile(pattern));
  return {};
}

// Git directories outside the root have protected names too.
Result<> check_glob_or_absolute(const std::string& pattern) {
  return check_glob(pattern.size() > 1 && pattern.starts_with('/') ? pattern.substr(1) : pattern);
}

Result<> check_variable(const std::string& setting) {
  const std::string_view name = std::string_view(setting).substr(0, setting.find('='));
  if (name.empty() || name.find_first_of(" \t\r\n*,") != std::string_view::npos) {
    return bad_value(cat("'", name, "' is not the name of one variable"));
  }
  return {};
}

Result<> check_net(const std::string& mode) {
  if (mode == "all") return {};
  return bad_value(cat("the only value is 'all', not '", mode, "'; the network is off by default"));
}

Result<> check_guarantee(const std::string& name) {
  if (std::ranges::find(kGuaranteeNames, name) != kGuaranteeNames.end()) return {};
  return bad_value(cat("'", name, "' is not a guarantee", likely_intent(name, kGuaranteeNames)));
}

Result<> check_profile_name(const std::string& name) {
  if (name.find('/') == std::string::npos) return {};
  return bad_value(cat("'", name, "' is a path, not a profile's name; use --policy for a file"));
}

Result<> check_size(const std::string& size) {
  TRY(parse_size(size));
  return {};
}

constexpr auto kKeys = std::to_array<Key>({
    {"read", "PATH", &Policy::read, "also read and execute this file or tree"},
    {"write", "PATH", &Policy::write, "also change this file or tree"},
    {"read-only", "", &Policy::read_only, "change nothing in the workspace"},
    {"protect", "GLOB", &Policy::protect, "keep these names in the workspace unchanged", check_glob},
    {"unprotect", "GLOB", &Policy::unprotect, "let these protected names be changed", check_glob_or_absolute},
    {"env", "NAME[=VALUE]", &Policy::env, "pass a variable in, or set it", check_variable, false},
    {"allow-host", "HOST[:PORT]", &Policy::allow_host, "reach a host or *.suffix through the proxy", check_host_grant},
    {"allow-port", "N", &Policy::allow_port, "reach this port on the host's loopback"},
    {"publish", "N", &Policy::publish, "let the host reach this port at 127.0.0.1"},
    {"allow-socket", "PATH", &Policy::allow_socket, "connect to this unix socket"},
    {"net", "all", &Policy::net_all, "use the host's network without limits", check_net},
    {"timeout", "SECONDS", &Policy::timeout, "end the command after this long", nullptr, false},
    {"profile", "NAME", &Policy::profile, "add a profile, such as claude, codex or npm", check_profile_name, false},
    {"waive", "GUARANTEE", &Policy::waive, "run even if this host cannot hold the guarantee", check_guarantee},
    {"undo-limit", "SIZE", &Policy::undo_limit, "keep this much for undo, such as 2G; 0 for none", check_size, false},
    {"report", "FILE", &Policy::report, "write the denials that were seen, as JSON", nullptr, false},
});

template <class T>
void add_once(std::vector<T>& list, const T& item) {
  // Of two settings of one variable the later wins, so a repeat moves to the end.
  std::erase(list, item);
  list.push_back(item);
}

Result<std::chrono::milliseconds> parse_seconds(std::string_view text) {
  constexpr double kMaxSeconds = 1e9;
  double seconds = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), seconds);
  if (error != std::errc{} || end != text.end() || !(seconds > 0) || seconds > kMaxSeconds) {
    return bad_value(cat("'", text, "' is not a number of seconds above 0, such as 30 or 0.5"));
  }
  return std::chrono::milliseconds(std::max(1LL, std::llround(seconds * 1000)));
}

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      diagonal = std::exchange(row[i], std::min({row[i] + 1, row[i - 1] + 1, diagonal + (letter == b[i - 1] ? 0 : 1)}));
    }
  }
  return row.back();
}

}  // namespace

std::span<const Key> keys() { return kKeys; }

const Key* find_key(std::string_view name) {
  const auto* found = std::ranges::find(kKeys, name, &Key::name);
  return found == kKeys.end() ? nullptr : found;
}

Result<std::int64_t> parse_size(std::string_view text) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, std::chars_format::fixed);
  const std::string unit = ascii_lower(trim({end, text.end()}));
  const std::size_t power = unit.empty() ? 0 : std::string_view("bkmgt").find(unit[0]);
  const bool known = power == 0 ? unit.size() <= 1
                                : power != std::string::npos && (unit.size() == 1 || is_listed("b ib", unit.substr(1)));
  const double bytes = known ? std::ldexp(number, static_cast<int>(10 * power)) : -1;
  if (error == std::errc{} && bytes >= 0 && bytes < 1e18) return static_cast<std::int64_t>(bytes);
  return bad_value(cat("'", text, "' is not a size, such as 500M or 2G"));
}

Result<std::string> absolute_path(const std::string& path, std::string_view base) {
  if (path.size() >= PATH_MAX) return bad_value(cat("a path may have at most ", PATH_MAX - 1, " bytes"));
  if (path.starts_with('/')) return path;
  return join_path(base.empty() ? TRY(real_path(".")) : std::string(base), path);
}

Result<> set_value(Policy& policy, const Key& key, const std::string& value, std::string_view base) {
  if (value.empty() && !key.value.empty()) return bad_value("the value is empty");
  if (value.find('\0') != std::string::npos) return bad_value("the value holds a NUL byte");
  if (key.check != nullptr) TRY(key.check(value));
  const std::string text = key.takes_path() ? TRY(absolute_path(value, base)) : value;

  if (const auto* texts = std::get_if<Key::Texts>(&key.field)) {
    add_once(policy.**texts, text);
  } else if (const auto* ports = std::get_if<Key::Ports>(&key.field)) {
    const auto port = parse_number<std::uint16_t>(text);
    if (!port || *port == 0) return bad_value(cat("'", text, "' is not a port from 1 to 65535"));
    add_once(policy.**ports, *port);
  } else if (const auto* on = std::get_if<Key::Switch>(&key.field)) {
    policy.** on = true;
  } else if (const auto* duration = std::get_if<Key::Duration>(&key.field)) {
    policy.** duration = TRY(parse_seconds(text));
  } else {
    policy.*std::get<Key::Text>(key.field) = text;
  }
  return {};
}

std::vector<std::string> values_of(const Policy& policy, const Key& key) {
  if (const auto* texts = std::get_if<Key::Texts>(&key.field)) return policy.**texts;
  std::vector<std::string> values;
  if (const auto* ports = std::get_if<Key::Ports>(&key.field)) {
    for (const std::uint16_t port : policy.**ports) values.push_back(cat(port));
  } else if (const auto* on = std::get_if<Key::Switch>(&key.field)) {
    if (policy.**on) values.emplace_back(key.value);
  } else if (const auto* duration = std::get_if<Key::Duration>(&key.field)) {
    if (const auto& time = policy.**duration) values.push_back(cat(time->count(), "e-3"));
  } else if (const std::string& text = policy.*std::get<Key::Text>(key.field); !text.empty()) {
    values.push_back(text);
  }
  return values;
}

std::string likely_intent(std::string_view word, std::span<const std::string_view> known, std::string_view prefix) {
  const std::string typed = ascii_lower(word.substr(0, 64));
  std::string_view best;
  std::size_t least = SIZE_MAX;
  for (const std::string_view name : known) {
    const std::size_t distance = edit_distance(typed, name);
    const bool overlaps = typed.size() > 2 && (name.find(typed) != std::string::npos || typed.starts_with(name));
    if (distance < least && (overlaps || distance <= std::max<std::size_t>(2, name.size() / 3))) {
      best = name;
      least = distance;
    }
  }
  if (!best.empty()) return cat("; did you mean '", prefix, best, "'?");
  std::vector<std::string> all;
  for (const std::string_view name : known) all.push_back(cat(prefix, name));
  return cat("; the choices are ", join(all, ", "));
}

}  // namespace beneath::policy
