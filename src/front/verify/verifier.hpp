#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/error.hpp"
#include "front/verify/probe.hpp"
#include "launcher/launch/helper.hpp"
#include "launcher/policy/settings.hpp"

namespace beneath::verify {

enum class Verdict {
  blocked,
  allowed,         // A twin worked.
  escaped,         // A probe got through.
  refused,         // A twin did not work.
  error,           // The attempt did not run to an answer.
  not_applicable,  // This host forbids the control.
  waived,
  unguarded,  // A stated limit of a host with no broker.
  opened,     // The policy allows what the probe tries.
  closed,     // The policy forbids what the twin tries.
};

struct Finding {
  std::string_view name;
  Guarantee guarantee = Guarantee::files;
  bool twin = false;
  Verdict verdict = Verdict::error;
  bool control_reached = false;
  int error_number = 0;  // Of the refused call, if one was.
  std::string detail;

  bool failed() const {
    return verdict == Verdict::escaped || verdict == Verdict::refused || verdict == Verdict::error;
  }
  bool passed() const { return verdict == Verdict::blocked || verdict == Verdict::allowed; }
};

// Tries a policy out on throwaway workspaces. It takes over the process: HOME, TMPDIR and the XDG variables point into
// its own directory from then on, and a signal to stop is held back until it has removed that.
class Verifier {
 public:
  // The policy is the one that `beneath run` would use here with these flags.
  static Result<std::unique_ptr<Verifier>> start(const PolicyFlags& flags);
  Verifier(Verifier&&) = delete;
  ~Verifier();

  const Diagnosis& diagnosis() const { return diagnosis_; }
  Result<std::vector<Finding>> run() const;

 private:
  Verifier() = default;
  Result<> make_scratch();
  Result<Spec> spec_for(const Fixture& fixture) const;
  Result<Finding> try_probe(const Suite& suite, const Probe& probe) const;
  bool excuse(const Probe& probe, const Fixture& fixture, Finding& finding) const;

  Settings settings_;
  std::string program_;
  std::string helper_;
  std::string scratch_;
  std::string site_;
  Diagnosis diagnosis_;
};

}  // namespace beneath::verify
