#include "common/base/file.hpp"
#include "common/base/text.hpp"
#include "tests/fuzz/targets.hpp"
#include "tests/support/fixture.hpp"

namespace beneath::test {
namespace {

TEST_CASE("every seed and past finding passes its fuzz target") {
  for (const fuzz::Target& target : fuzz::targets()) {
    const Fd folder = must(open_at(AT_FDCWD, cat(BENEATH_SOURCE_DIR "/tests/fuzz/corpus/", target.name), O_RDONLY));
    const auto entries = must(list_directory(folder.get()));
    CHECK(!entries.empty());
    for (const DirEntry& entry : entries) {
      INFO(target.name, "/", entry.name);
      CHECK_NOTHROW(target.run(must(read_file(folder.get(), entry.name, 1 << 20))));
    }
  }
}

}  // namespace
}  // namespace beneath::test
