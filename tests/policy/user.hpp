#pragma once

#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "common/base/file.hpp"
#include "common/base/path.hpp"
#include "common/base/text.hpp"
#include "launcher/policy/settings.hpp"
#include "tests/support/fixture.hpp"

namespace beneath::test {

using Texts = std::vector<std::string>;

// A scratch directory that is, for as long as it lasts, all that this process's environment knows of.
class User : public Scratch {
 public:
  explicit User(Setting chosen = {}) : Scratch(std::move(chosen)) {
    for (char** entry = environ; *entry != nullptr; ++entry) saved_.emplace_back(*entry);
    ::clearenv();
    set("HOME", home);
    set("PATH", "/usr/bin:/bin");
  }
  User(User&&) = delete;
  ~User() {
    ::clearenv();
    for (const std::string& entry : saved_) set(entry.substr(0, entry.find('=')), entry.substr(entry.find('=') + 1));
  }

  static void set(const std::string& name, const std::string& value) { ::setenv(name.c_str(), value.c_str(), 1); }
  Workspace workspace() const { return {root, ".", root + "/.git", root + "/.git"}; }

  Result<Settings> settings(const Texts& args = {}) const {
    const PolicyFlags flags = TRY(parse_policy_flags(args));
    return load_settings(workspace(), flags.policy, flags.policy_files);
  }
  Result<Spec> spec(const Texts& args = {}) const { return compile_spec(workspace(), TRY(settings(args)), ""); }

 private:
  Texts saved_;
};

template <class T>
std::string error_of(const Result<T>& result) {
  return result ? "no error" : result.error().message;
}

}  // namespace beneath::test

#define CHECK_CONTAINS(text, part)                      \
  do {                                                  \
    const std::string& whole_text = (text);             \
    INFO(whole_text);                                   \
    CHECK(::beneath::test::contains(whole_text, part)); \
  } while (false)
