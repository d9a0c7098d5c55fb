#include "launcher/explain/apparmor.hpp"

#include "common/base/text.hpp"
#include "tests/support/jobs.hpp"

namespace beneath::test {
namespace {

TEST_CASE("the .deb has the profile that doctor offers, and links it only for an AppArmor that can parse it") {
  const auto lines = apparmor_profile("beneath", "/usr/bin/beneath", "/usr/libexec/beneath/sandbox-helper");
  CHECK(script("../packaging/apparmor").ends_with(join(lines, "\n") + "\n"));
  run_everywhere({"env", "PACKAGING=" BENEATH_SOURCE_DIR "/packaging"}, R"(
    export DPKG_ROOT=$OUT
    profile=$OUT/etc/apparmor.d/beneath
    put "$OUT/etc/apparmor.d/abi/3.0" </dev/null
    "$PACKAGING/postinst" configure
    [[ ! -L $profile ]]
    touch "$OUT/etc/apparmor.d/abi/4.0"
    "$PACKAGING/postinst" configure
    "$PACKAGING/prerm" upgrade
    same /usr/share/beneath/apparmor readlink "$profile"
    "$PACKAGING/prerm" remove
    [[ ! -L $profile ]])",
                 {{"full"}});
}

TEST_CASE("doctor's command keeps a path as text, for the shell and for AppArmor") {
  const Scratch scratch;
  const std::string command = apparmor_command("/it's $(a) */beneath", "/h");
  const Finished done = scratch.shell(R"(sudo() { echo "$*"; [ "$1" != tee ] || cat; }; )" + command);
  CHECK_EXIT(done, 0);
  CHECK(contains(done.out, R"( "/it's $(a) \052/beneath" flags=(unconfined) { userns, })"));
  CHECK(contains(done.out, "\napparmor_parser -r /etc/apparmor.d/beneath-"));
}

// The setting is imitated, in a mount namespace of the test's own.
TEST_CASE("doctor offers the profile where AppArmor is what stands in the way" * doctest::skip(users().size() < 2)) {
  run_everywhere({}, R"sh(
    doctor() {
      unshare -m sh -ec "mount -t tmpfs none /proc/sys/kernel
        echo $1 >/proc/sys/kernel/apparmor_restrict_unprivileged_userns; host-shape $2 beneath doctor"
    }
    [[ $(doctor 1 no-userns) == *"\"$(realpath "$(command -v beneath)")\" flags="*'sudo apparmor_parser -r'* ]]
    [[ $(doctor 0 no-userns) == *'Commands can run here'*test. ]])sh",
                 {{"full"}});
}

}  // namespace
}  // namespace beneath::test
