#include "common/base/text.hpp"
#include "tests/support/fixture.hpp"

namespace beneath::test {
namespace {

TEST_CASE("a message compiles only if WIRE_FIELDS lists each of its fields once") {
  const Scratch scratch;
  const auto compile = [&](std::string_view fields) {
    return scratch.run(
        {"c++", "-std=c++20", "-fsyntax-only", cat("-I", BENEATH_SOURCE_DIR, "/src"), "-xc++", "-"},
        cat("#include \"common/base/wire.hpp\"\nstruct Message { int a, b; WIRE_FIELDS(", fields, ") };"));
  };
  CHECK_EXIT(compile("a, b"), 0);
  for (const char* fields : {"a", "a, a"}) {
    const Finished refused = compile(fields);
    CHECK_EXIT(refused, 1);
    CHECK_MESSAGE(contains(refused.err, "const auto& [__VA_ARGS__] = *this"), refused.err);
  }
}

}  // namespace
}  // namespace beneath::test
