#include <dirent.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <thread>

#include "common/base/channel.hpp"
#include "common/base/file.hpp"
#include "common/base/links.hpp"
#include "common/base/path.hpp"
#include "common/base/text.hpp"
#include "common/base/wire.hpp"
#include "tests/support/fixture.hpp"

namespace beneath::test {
namespace {

using namespace std::string_literals;

template <class T>
std::string_view code_of(const Result<T>& result) {
  return name_of(result ? Code::ok : result.error().code);
}

TEST_CASE("text is joined, split and trimmed") {
  CHECK(cat("a", 'b', 12, "c"s, -3L) == "ab12c-3");
  CHECK(split("//a/b//c/", '/') == std::vector<std::string_view>{"a", "b", "c"});
  CHECK(split("", '/').empty());
  CHECK(join({"", "a", "b"}, ", ") == ", a, b");
  CHECK(trim(" \t a b\r\n") == "a b");
  CHECK(trim(" \n").empty());
  CHECK(ascii_lower("AZ@[É") == "az@[É");
}

TEST_CASE("a number is the whole text, and in range") {
  CHECK(parse_number<int>("-12") == -12);
  CHECK(parse_number<int>("ff", 16) == 255);
  CHECK(parse_number<std::uint16_t>("65535") == 65535);
  for (const char* bad : {"", " 1", "1 ", "+1", "-1", "1x", "65536"}) CHECK(!parse_number<std::uint16_t>(bad));
}

TEST_CASE("only well-formed UTF-8 has a length") {
  CHECK(utf8_length("ab") == 1);
  CHECK(utf8_length("é") == 2);
  CHECK(utf8_length("€") == 3);
  CHECK(utf8_length("\xf4\x8f\xbf\xbf") == 4);
  for (const char* bad : {"", "\x80", "\xc0\xaf", "\xc3", "\xe0\x80\xaf", "\xe2\x82z", "\xed\xa0\x80",
                          "\xf0\x80\x80\xaf", "\xf4\x90\x80\x80", "\xff"}) {
    CHECK(utf8_length(bad) == 0);
  }
}

TEST_CASE("printable text cannot drive a terminal") {
  CHECK(printable("plain é €") == "plain é €");
  CHECK(printable("\033[2J\r\n\x7f\0"s) == "\\x1b[2J\\x0d\\x0a\\x7f\\x00");
  CHECK(printable("\xc2\x9b \xff") == "\\xc2\\x9b \\xff");
  const std::string right_to_left{'\xe2', '\x80', '\xae'};
  CHECK(printable(right_to_left) == "\\xe2\\x80\\xae");
  CHECK(printable("a\n\tb", "\n") == "a\n\\x09b");
}

TEST_CASE("a shell reads a quoted word back as it was") {
  const Scratch scratch;
  CHECK(shell_quote("a/b-c.d") == "a/b-c.d");
  for (const char* word : {"", "a b", "it's", "$(echo x)`echo y`", "*", "~", "a\nb", "\\", "#", "\xff"}) {
    CHECK(scratch.shell(cat("printf '<%s>' ", shell_quote(word))).out == cat('<', word, '>'));
  }
}

TEST_CASE("path arithmetic goes by whole components") {
  CHECK(join_path("/a", "b") == "/a/b");
  CHECK(join_path("/", "b") == "/b");
  CHECK(join_path("/a", "/b") == "/b");
  CHECK(join_path("/a", ".") == "/a");
  CHECK(join_path(".", "b") == "b");
  CHECK(parent_of("/a/b") == "/a");
  CHECK(parent_of("/a") == "/");
  CHECK(parent_of("/") == "/");
  CHECK(parent_of("a") == ".");
  CHECK(last_component("a/b") == "b");
  CHECK(last_component("a") == "a");
  CHECK(relative_to("/x/ws", "/x/ws/a/b") == "a/b");
  CHECK(relative_to("/x/ws", "/x/ws") == ".");
  CHECK(relative_to("/", "/x") == "x");
  CHECK(!is_within("/x/ws", "/x/ws2/f"));
  CHECK(!is_within("/x/ws", "/x"));
  CHECK(!is_within("", "/x"));
  CHECK(normalize("//a/./b/../c/") == "/a/c");
  CHECK(normalize("/../..") == "/");
}

enum class Colour : std::uint8_t { red, green, last = green };

struct Sample {
  bool flag = false;
  Colour colour = Colour::red;
  std::int64_t number = 0;
  std::vector<std::string> words;
  WIRE_FIELDS(flag, colour, number, words)
};

TEST_CASE("the wire format round-trips, and refuses what was tampered with") {
  const Sample sample{true, Colour::green, -5, {"", "a\0b"s}};
  const std::string bytes = wire::encode(sample);
  const bool same = wire::decode<Sample>(bytes).value().fields() == sample.fields();
  CHECK(same);
  for (std::size_t size = 0; size < bytes.size(); ++size) CHECK(!wire::decode<Sample>(bytes.substr(0, size)));
  CHECK(!wire::decode<Sample>(bytes + "x"));
  constexpr std::size_t kFlag = 0, kColour = 1, kCountOfWords = 12;
  for (const std::size_t place : {kFlag, kColour, kCountOfWords}) {
    std::string changed = bytes;
    changed[place] = 2;
    CHECK(!wire::decode<Sample>(changed));
  }
}

TEST_CASE("a channel carries whole messages and descriptors") {
  const auto ends = must(Channel::make_pair());
  const Scratch scratch;
  scratch.write("file", "content");
  const Fd file = must(open_at(AT_FDCWD, scratch.top + "/file", O_RDONLY));
  const std::string large(3 << 20, 'x');
  const std::jthread sender([&] {
    must(ends.first.send_bytes(large, std::array{file.get()}));
    must(ends.first.send_bytes(""));
    must(ends.first.send(Sample{.number = 7}));
    must(ends.first.send_bytes("junk"));
  });
  std::vector<Fd> received;
  const bool whole = must(ends.second.receive_bytes(&received)) == large;
  CHECK(whole);
  CHECK(must(read_all(received.at(0).get(), 100)) == "content");
  CHECK(::fcntl(received.at(0).get(), F_GETFD) == FD_CLOEXEC);
  CHECK(must(ends.second.receive_bytes()).empty());
  CHECK(must(ends.second.receive<Sample>()).number == 7);
  CHECK(code_of(ends.second.receive<Sample>()) == "helper_failed");
}

TEST_CASE("a channel fails cleanly when its peer lies or goes away") {
  auto [near, far] = must(Channel::make_pair());
  SUBCASE("a length past the limit") { must(write_all(far.fd(), "\xff\xff\xff\xff")); }
  SUBCASE("a message cut short") {
    must(write_all(far.fd(), "\x10\0\0\0abc"s));
    ::shutdown(far.fd(), SHUT_WR);
  }
  SUBCASE("a closed peer") {
    far = {};
    CHECK(code_of(near.send_bytes("x")) == "helper_failed");
  }
  CHECK(code_of(near.receive_bytes()) == "helper_failed");
}

TEST_CASE("open_beneath refuses links and climbing") {
  const Scratch scratch;
  scratch.write("ws/dir/file", "");
  scratch.write("out/file", "");
  scratch.symlink("dir", "ws/link");
  const Fd root = must(open_at(AT_FDCWD, scratch.root, O_PATH));
  CHECK(code_of(open_beneath(root.get(), "dir/file", O_RDONLY)) == "ok");
  CHECK(code_of(open_beneath(root.get(), "dir/none", O_RDONLY)) == "not_found");
  for (const auto& [path, code] : {std::pair("link/file"s, "symlink_escape"),
                                   {"../out/file", "outside_workspace"},
                                   {scratch.outside + "/file", "outside_workspace"}}) {
    CHECK(code_of(open_at(root.get(), path, O_RDONLY)) == "ok");
    CHECK(code_of(open_beneath(root.get(), path, O_RDONLY)) == code);
  }
}

TEST_CASE("reading is bounded and never waits on a FIFO") {
  const Scratch scratch;
  const std::string content(40'000, 'x');
  scratch.write("ws/file", content);
  const Fd root = must(open_at(AT_FDCWD, scratch.root, O_PATH));
  REQUIRE(::mkfifoat(root.get(), "fifo", 0600) == 0);
  CHECK(must(read_file(root.get(), "file", content.size())).size() == content.size());
  CHECK(code_of(read_file(root.get(), "file", content.size() - 1)) == "too_large");
  CHECK(code_of(read_file(root.get(), "fifo", 10)) == "not_a_regular_file");
  CHECK(read_file(root.get(), "none", 10).error().error_number == ENOENT);

  const Fd copy = must(open_at(root.get(), "copy", O_WRONLY | O_CREAT, 0600));
  must(copy_content(must(open_at(root.get(), "file", O_RDONLY)).get(), copy.get()));
  CHECK(scratch.read("ws/copy").size() == content.size());
}

TEST_CASE("trees are made, listed and removed without following links") {
  const Scratch scratch;
  scratch.write("out/kept", "");
  must(make_directories(scratch.root + "/a/locked/c", 0755));
  must(make_directories(scratch.root + "/a", 0755));
  scratch.symlink("../../out", "ws/a/link");
  ::chmod((scratch.root + "/a/locked").c_str(), 0);

  auto entries = must(list_directory(must(open_at(AT_FDCWD, scratch.root + "/a", O_RDONLY)).get()));
  std::ranges::sort(entries, {}, &DirEntry::name);
  REQUIRE(entries.size() == 2);
  CHECK((entries[0].name == "link" && entries[0].type == DT_LNK));
  CHECK((entries[1].name == "locked" && entries[1].type == DT_DIR));

  const Route route = trace_links(scratch.root + "/a/link/new");
  CHECK(route.end == scratch.outside + "/new");
  CHECK(route.links.at(0).target == "../../out");

  must(remove_tree(AT_FDCWD, scratch.root + "/a"));
  CHECK(!scratch.exists("ws/a"));
  CHECK(scratch.exists("out/kept"));
}

}  // namespace
}  // namespace beneath::test
