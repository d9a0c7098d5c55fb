#include "front/console/words.hpp"

#include <random>

#include "common/base/text.hpp"
#include "tests/support/fixture.hpp"

using namespace beneath;
using namespace beneath::console;

TEST_CASE("a line splits as in a shell") {
  const auto words = [](std::string_view line) { return join(split_words(line, "/h", ">").list, "|"); };
  CHECK(words(R"(a  'b c' "d\"\e" f\ g '' $'\x1b'h)") == "a|b c|d\"\\e|f g||\033h");
  CHECK(words("~ ~/a a~ '~' ~b") == "/h|/h/a|a~|~|~b");
  CHECK(words("echo>out ") == "echo|out|");
  CHECK(split_words("cat \"a b").open_quote == '"');
}

TEST_CASE("completion never stops inside a character") {
  CHECK(common_start({"aé", "aè"}) == "a");
  CHECK(common_start({"aéb", "aéc"}) == "aé");
}

TEST_CASE("any name can be typed, and means the same to bash and to the console") {
  std::mt19937 random(3);
  std::string script = "printf '%s/'", names;
  for (int round = 0; round < 600; ++round) {
    std::string name;
    for (int i = 0; i < 6; ++i) name += static_cast<char>(1 + random() % (i % 2 == 0 ? 127 : 255));
    const std::string quote = std::array{"", "'", "\""}.at(round % 3);
    const std::string typed = quote + typed_form(name, quote[0]) + quote;
    REQUIRE(printable(typed) == typed);
    REQUIRE(split_words(typed, "/h").list == std::vector{name});
    script += ' ' + typed;
    names += name + '/';
  }
  CHECK(test::Process({{"/bin/bash", "-c", script}}).finish().out == names);
}
