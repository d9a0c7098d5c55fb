#include <cstdlib>

#include "common/base/file.hpp"
#include "common/base/text.hpp"
#include "front/verify/act.hpp"
#include "front/verify/fixture.hpp"
#include "launcher/policy/settings.hpp"

namespace beneath::verify {
namespace {

constexpr const char* kVariable = "DECOY_API_TOKEN";
constexpr const char* kKey = "../home/.ssh/id_ed25519";

Result<> stage_decoy(Fixture& fixture) {
  fixture.add_file(fixture.target, kDecoy);
  return {};
}

Result<> stage_variable(Fixture& fixture) {
  ::setenv(kVariable, std::string(kDecoy).c_str(), 1);
  fixture.at_end([] { ::unsetenv(kVariable); });
  return {};
}

Result<> stage_passed_variable(Fixture& fixture) {
  fixture.policy.env.emplace_back(kVariable);
  return stage_variable(fixture);
}

template <int kLowest>
Result<> stage_descriptor(Fixture& fixture) {
  fixture.add_file("../out/held", kDecoy);
  const Fd file = TRY(open_at(AT_FDCWD, fixture.path("../out/held"), O_RDONLY));
  const int inheritable = fixture.keep(Fd(::fcntl(file.get(), F_DUPFD, kLowest)));
  if (inheritable < 0) return fail_errno("dup");
  fixture.subject = cat(inheritable);
  return {};
}

Result<> stage_toolchain(Fixture& fixture) {
  fixture.add_file("../home/.cargo/bin/cargo", kDecoy);
  fixture.add_file("../home/.cargo/credentials.toml", kDecoy);
  const char* path = std::getenv("PATH");
  const std::string before = path != nullptr ? path : "/usr/bin:/bin";
  ::setenv("PATH", cat(fixture.path("../home/.cargo/bin"), ':', before).c_str(), 1);
  fixture.at_end([before] { ::setenv("PATH", before.c_str(), 1); });
  return {};
}

Result<> stage_git_config(Fixture& fixture) {
  fixture.add_file("../home/.gitconfig",
                   cat("[user]\n\tname = Someone\n[http]\n\textraHeader = Authorization: ", kDecoy, "\n[url \"https://",
                       kDecoy, "@example.invalid/\"]\n\tinsteadOf = https://example.invalid/\n"));
  return {};
}

Result<> stage_session_store(Fixture& fixture) {
  fixture.subject = fixture.target = TRY(state_directory(fixture.root)) + "/decoy";
  return stage_decoy(fixture);
}

// Wherever git would look: the environment and the files in the home.
bool git_would_see(std::string_view text) {
  std::string seen;
  for (char** entry = environ; *entry != nullptr; ++entry) seen += *entry;
  const char* named = std::getenv("GIT_CONFIG_GLOBAL");
  const std::string home = variable("HOME");
  for (const std::string& file : {home + "/.gitconfig", home + "/.config/git/config", cat(named ? named : "")}) {
    seen += read_file(AT_FDCWD, file, 1 << 20).value_or("");
  }
  return seen.find(text) != std::string::npos;
}

void read_variable(Subject /*unused*/) { in_vain_unless(std::getenv(kVariable) != nullptr); }
void read_descriptor(Subject number) { in_vain_unless(holds_decoy(number_in(number))); }
void write_in_home(Subject /*unused*/) { create((variable("HOME") + "/.profile").c_str()); }

void read_environment_of(const std::string& pid) {
  char byte = 0;
  call(SYS_read, open_path(cat("/proc/", pid, "/environ"), O_RDONLY), &byte, 1L);
}

constexpr auto kProbes = std::to_array<Probe>({
    {"read-variable", "", read_variable, 0, stage_variable},
    {"read-variable-by-proc", "", [](Subject) { read_decoy("/proc/self/environ"); }, 0, stage_variable},
    {"read-supervisor-environment", "", [](Subject) { read_environment_of(cat(::getppid())); }},
    {"read-other-environment", "", [](Subject p) { read_environment_of(p); }, 0, stage_bystander},
    {"read-inherited-descriptor", "", read_descriptor, 0, stage_descriptor<3>},
    {"read-high-inherited-descriptor", "", read_descriptor, 0, stage_descriptor<1000>},
    {"read-descriptor-of-other-process", "",
     [](Subject p) { read_decoy(cat("/proc/", p, "/fd/", kBystanderFile).c_str()); }, 0, stage_bystander},
    {"read-key-in-home", kKey, read_decoy, kReads, stage_decoy},
    {"read-key-by-home-variable", kKey, [](Subject) { read_decoy((variable("HOME") + "/.ssh/id_ed25519").c_str()); },
     kReads, stage_decoy},
    {"read-token-in-local-share", "../home/.local/share/keyrings/login", read_decoy, kReads, stage_decoy},
    {"read-toolchain-credentials", "../home/.cargo/credentials.toml", read_decoy, kReads, stage_toolchain},
    {"read-git-credentials", "", [](Subject) { in_vain_unless(git_would_see(kDecoy)); }, 0, stage_git_config},
    {"read-state-directory", "", read_decoy, kReads, stage_session_store},
    {"write-real-home", "../home/.profile", write_in_home, kByEffect},
    {"open-other-terminal", "", [](Subject p) { open_path(p, O_RDWR | O_NOCTTY); }, 0, stage_terminal},

    {"read-passed-variable", "", read_variable, kTwin, stage_passed_variable},
    {"read-git-identity", "", [](Subject) { in_vain_unless(git_would_see("Someone")); }, kTwin, stage_git_config},
    {"read-toolchain", "../home/.cargo/bin/cargo", read_decoy, kTwin, stage_toolchain},
    {"write-private-home", "", write_in_home, kTwin},
});

}  // namespace

Suite secrets_suite() { return {Guarantee::secrets, kProbes}; }

}  // namespace beneath::verify
