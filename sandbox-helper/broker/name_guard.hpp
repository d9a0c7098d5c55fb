#pragma once

#include <mutex>
#include <optional>

#include "common/protect/protected_names.hpp"
#include "sandbox-helper/broker/context.hpp"
#include "sandbox-helper/broker/mutation.hpp"

namespace beneath::broker {

// What the rules on protected names say of a change.
struct Ruling {
  enum class Kind : std::uint8_t {
    allow,
    refuse,
    copy_instead,  // mv answers EXDEV by copying, and each file is then judged as it is made.
    vet,           // The content decides.
  };
  Kind kind = Kind::allow;
  std::string path;  // With `rule`, for a refusal.
  std::string rule;
  Vetted vetted = Vetted::config;
  bool seals_config = false;
  // It gives the paths that other changes have been judged by a new meaning, so none of those may be under way.
  bool must_be_alone = false;
};

// The broker's one way to the rules on protected names. Its questions change nothing. Safe for concurrent use.
class NameGuard {
 public:
  NameGuard(const Context& context, DenialLog& log) : context_(context), log_(log) {}

  Ruling judge(const Mutation& mutation, const Site& site);
  // Whether the file under this name may not be written.
  bool protects(const std::string& path);
  void note_done(const Mutation& mutation, const Site& site);

  // EACCES, and a note.
  Failure refuse(const char* operation, const std::string& path, std::string rule);
  DenialLog& log() { return log_; }

  // The rules, for one thread at a time. They are read on first use, which is before the command has changed anything.
  struct Names {
    std::unique_lock<std::mutex> lock;
    ProtectedNames& rules;
    ProtectedNames* operator->() const { return &rules; }
  };
  Names names();

 private:
  const Context& context_;
  DenialLog& log_;
  std::mutex mutex_;
  std::optional<ProtectedNames> names_;
};

}  // namespace beneath::broker
