#include "common/protect/ledger.hpp"

#include "common/base/file.hpp"
#include "tests/support/fixture.hpp"

namespace beneath::test {
namespace {

struct Shared : Scratch {
  Fd file = must(open_at(AT_FDCWD, top + "/ledger", O_RDWR | O_CREAT | O_APPEND, 0600));
  Ledger one{file.get()};
  Ledger other{file.get()};
};

TEST_CASE_FIXTURE(Shared, "only what the refs hold between turns is the user's") {
  const Ledger::Turn first = must(one.begin_turn({"early"}, 0));
  // Read before the first turn began, and while it was open.
  const Ledger::Turn second = must(other.begin_turn({"raced"}, 0));
  const Ledger::Turn third = must(other.begin_turn({"meanwhile"}, other.era()));
  must(one.end_turn(first, {"made"}));
  for (const Ledger::Turn turn : {second, third}) must(other.end_turn(turn, {}));
  must(other.begin_turn({"made", "late"}, other.era()));
  must(one.catch_up());
  CHECK(one.users_tips() == decltype(one.users_tips()){{"early", 0}, {"late", 3}});
  CHECK(one.made_by(3, "made"));
  CHECK(!one.made_by(0, "made"));
}

TEST_CASE_FIXTURE(Shared, "a torn line of the ledger harms no other") {
  const Version version{0100644, "mine"};
  must(write_all(file.get(), "\nbegin 7 0 torn"));
  must(one.note_on_disk("/a", version));
  must(other.catch_up());
  CHECK(other.users_tips().empty());
  CHECK(other.was_on_disk("/a", &version));
  CHECK(!other.was_on_disk("/b", &version));
  const Version executable{0100755, "mine"};
  CHECK(!other.was_on_disk("/a", &executable));
}

}  // namespace
}  // namespace beneath::test
