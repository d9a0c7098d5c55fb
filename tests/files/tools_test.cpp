#include <sys/stat.h>
#include <sys/xattr.h>

#include <algorithm>
#include <random>
#include <thread>

#include "common/base/file.hpp"
#include "common/base/text.hpp"
#include "tests/files/executor.hpp"

namespace beneath::test {
namespace {

struct Workbench {
  Scratch scratch{unprivileged()};
  Executor tools{scratch};

  Code code(FileOp op, const std::string& path, const std::string& destination = "", bool insist = false) const {
    return tools.call({.op = op, .path = path, .destination = destination, .force = insist, .overwrite = insist}).code;
  }
  std::string listing(const std::string& path = ".") const {
    return tools.call({.op = FileOp::list_dir, .path = path}).content;
  }
  mode_t mode(const std::string& path) const {
    struct stat status{};
    REQUIRE(::lstat((scratch.root + "/" + path).c_str(), &status) == 0);
    return status.st_mode & 07777;
  }
};

TEST_CASE_FIXTURE(Workbench, "read gives the raw text, whole or by lines") {
  scratch.write("ws/f", "\xef\xbb\xbfone\r\ntwo\n\nfour");
  scratch.write("ws/empty", "");
  CHECK(tools.read("f").content == scratch.read("ws/f"));
  CHECK(fact(tools.read("f"), "lines") == 4);
  CHECK(tools.read("f", 2, 2).content == "two\n\n");
  CHECK(fact(tools.read("f", 2, 2), "next_offset") == 4);
  CHECK(tools.read("f", 4).content == "four");
  CHECK(tools.read("f", 5).content.empty());
  CHECK(tools.read("f", ~0ULL, ~0ULL).content.empty());
  CHECK(tools.read("empty", 2).code == Code::ok);
  CHECK(tools.read("f", 0).code == Code::invalid_arguments);
  CHECK(tools.read("missing").code == Code::not_found);
  CHECK(tools.read("f/x").code == Code::not_a_directory);
  CHECK(tools.read(".").code == Code::is_a_directory);
  CHECK(tools.read(std::string("f\0x", 3)).code == Code::invalid_path);
}

TEST_CASE_FIXTURE(Workbench, "a 6 MiB file is read in pages that join up") {
  std::string whole;
  for (int line = 0; whole.size() < (6 << 20); ++line) whole += cat(line, " żółć ", std::string(line % 200, '.'), '\n');
  scratch.write("ws/big", whole);
  std::string joined;
  FileReply page = tools.read("big");
  for (; fact(page, "truncated") != 0; page = tools.read("big", fact(page, "next_offset"))) {
    const std::size_t note = page.content.rfind("[truncated");
    CHECK(contains(page.content.substr(note), cat("offset ", fact(page, "next_offset"))));
    joined += page.content.substr(0, note);
  }
  CHECK((joined + page.content == whole));

  scratch.write("ws/exact", repeated("é", kMaxContentBytes / 2));
  CHECK(fact(tools.read("exact"), "truncated") == 0);
  scratch.write("ws/line", repeated("€", 40000) + "\nnext\n");
  page = tools.read("line");
  CHECK(contains(page.content, "€\n[truncated: line 1"));
  CHECK(tools.read("line", fact(page, "next_offset")).content == "next\n");
}

TEST_CASE_FIXTURE(Workbench, "what is not UTF-8 text gets a prompt, valid reply that names the cause") {
  REQUIRE(::mkfifo((scratch.root + "/fifo").c_str(), 0666) == 0);
  scratch.write("ws/binary", std::string("\177ELF\0\1", 6));
  scratch.write("ws/utf16", std::string("\xff\xfeh\0i\0", 6));
  scratch.write("ws/latin1", "caf\xe9\n");
  scratch.write("ws/stray", std::string(60000, '\x80'));
  CHECK(tools.read("fifo").code == Code::not_a_regular_file);
  CHECK(tools.write("fifo", "x").code == Code::not_a_regular_file);
  CHECK(tools.edit("fifo", "a", "b").code == Code::not_a_regular_file);
  CHECK(code(FileOp::copy_file, "fifo", "copy") == Code::not_a_regular_file);
  CHECK(tools.grep("x", "fifo").code == Code::not_a_regular_file);
  CHECK(tools.read("binary").code == Code::binary_file);
  CHECK(contains(tools.read("utf16").content, "UTF-16"));
  CHECK(contains(tools.edit("utf16", "hi", "ho").content, "UTF-16"));
  CHECK(tools.read("latin1").content == "caf\uFFFD\n");
  CHECK(fact(tools.read("latin1"), "invalid_utf8") == 1);
  CHECK(contains(tools.edit("latin1", "café", "tea").content, "not valid UTF-8"));
  CHECK(fact(tools.read("stray"), "truncated") == 1);
}

TEST_CASE_FIXTURE(Workbench, "write makes parents and stores exactly its content") {
  CHECK(fact(tools.write("a/b/f", "x\r\ny\n"), "created") == 1);
  CHECK(scratch.read("ws/a/b/f") == "x\r\ny\n");
  CHECK(mode("a/b/f") == 0644);
  CHECK(fact(tools.write("a/b/f", ""), "created") == 0);
  CHECK(scratch.read("ws/a/b/f").empty());
  CHECK(tools.write(std::string(255, 'n'), "x").code == Code::ok);
  CHECK(tools.write(std::string(256, 'n'), "x").code == Code::invalid_path);
  CHECK(tools.write("a/b/f.beneath-draft", "x").code == Code::invalid_path);
  CHECK(tools.write("a/b", "x").code == Code::is_a_directory);
  CHECK(tools.write("a/b/f/g", "x").code == Code::not_a_directory);
  CHECK(tools.write("a/b/f", std::string(kMaxRequestBytes + 1, 'x')).code == Code::too_large);
  CHECK(listing("a/b") == "f");
}

TEST_CASE_FIXTURE(Workbench,
                  "write and edit keep the mode and attributes, and with no broker spare a hard link's other names") {
  for (const mode_t kept : {0755, 0600, 0666, 04755}) {
    scratch.write("ws/f", "old", kept);
    CHECK(tools.write("f", "new").code == Code::ok);
    CHECK(tools.edit("f", "new", "newer").code == Code::ok);
    CHECK(mode("f") == kept);
  }
  const std::string path = scratch.root + "/f";
  const bool has_attributes = ::setxattr(path.c_str(), "user.note", "kept", 4, 0) == 0;
  REQUIRE(::link(path.c_str(), (scratch.root + "/twin").c_str()) == 0);
  CHECK(tools.edit("f", "newer", "newest").content.ends_with("other hard links still have the old content"));
  CHECK(scratch.read("ws/twin") == "newer");
  CHECK((::getxattr(path.c_str(), "user.note", nullptr, 0) == 4) == has_attributes);

  scratch.write("ws/locked", "old", 0444);
  CHECK(tools.write("locked", "new").code == Code::permission_denied);
  CHECK(tools.edit("locked", "old", "new").code == Code::permission_denied);
  CHECK(code(FileOp::copy_file, "f", "locked", true) == Code::permission_denied);
  CHECK(scratch.read("ws/locked") == "old");
}

TEST_CASE_FIXTURE(Workbench, "with no broker, a hard link that cannot be replaced is not written through") {
  scratch.write("out/twin", "old");
  scratch.mkdir("ws/closed");
  REQUIRE(::link((scratch.outside + "/twin").c_str(), (scratch.root + "/closed/f").c_str()) == 0);
  REQUIRE(::chmod((scratch.root + "/closed").c_str(), 0555) == 0);
  const FileReply refused = tools.write("closed/f", "new");
  CHECK(refused.code == Code::permission_denied);
  CHECK(contains(refused.content, "other hard links"));
  CHECK(scratch.read("out/twin") == "old");
}

TEST_CASE_FIXTURE(Workbench, "edit keeps line endings and every untouched byte") {
  struct Case {
    std::string before, old, now, after;
  };
  const std::vector<Case> cases{
      {"a\r\nb\r\nc\r\n", "b", "B", "a\r\nB\r\nc\r\n"},
      {"a\r\nb\r\nc\r\n", "a\nb\n", "x\ny\nz\n", "x\r\ny\r\nz\r\nc\r\n"},
      {"a\r\nb", "b", "b\nc", "a\r\nb\r\nc"},
      {"a\r\nb\r\n", "\nb", "", "a\r\n"},
      {"a\r\nb\r\n", "a", "x\r\ny", "x\r\ny\r\nb\r\n"},
      {"a\r\nb\r\n", "a\r\nb", "x\r\ny", "x\r\ny\r\n"},
      {"a\r\nb\r\n", "\r\n", "\n", "a\nb\n"},
      {"a\nb\r\nc\nd\r\n", "a\nb\nc\nd", "a\nb\nC\nd", "a\nb\r\nC\nd\r\n"},
      {"k\nk\r\nk\n", "k", "1\n2", "1\n2\n1\r\n2\r\n1\n2\n"},
      {"caf\xe9 a \xff\n", "a ", "b ", "caf\xe9 b \xff\n"},
      {"\xef\xbb\xbfx\ry", "x", "$& \\1", "\xef\xbb\xbf$& \\1\ry"},
      {"aaaa", "aa", "aaa", "aaaaaa"},
      {"abab", "ab", "", ""},
  };
  for (const Case& each : cases) {
    scratch.write("ws/f", each.before);
    CHECK(tools.edit("f", each.old, each.now, true).code == Code::ok);
    CHECK(printable(scratch.read("ws/f")) == printable(each.after));
  }
}

TEST_CASE_FIXTURE(Workbench, "an edit that is not certain leaves the file alone") {
  const std::string text = "x = 1\ny\nx = 1\naaa\n";
  scratch.write("ws/f", text);
  const FileReply twice = tools.edit("f", "x = 1", "x = 2");
  CHECK(twice.code == Code::ambiguous_match);
  CHECK(contains(twice.content, "lines 1, 3"));
  CHECK(tools.edit("f", "aa", "b").code == Code::ambiguous_match);
  CHECK(tools.edit("f", "", "b").code == Code::invalid_arguments);
  CHECK(tools.edit("f", "z", "b", true).code == Code::no_match);
  CHECK(tools.edit("missing", "a", "b").code == Code::not_found);
  CHECK(scratch.read("ws/f") == text);
  CHECK(listing() == "f");
  REQUIRE(::truncate((scratch.root + "/f").c_str(), kMaxEditBytes + 1) == 0);
  CHECK(tools.edit("f", "y", "z").code == Code::too_large);
}

TEST_CASE_FIXTURE(Workbench, "copy and move lose nothing") {
  scratch.write("ws/a", "A", 0755);
  scratch.write("ws/b", "B");
  scratch.write("ws/d/f", "F");
  REQUIRE(::link((scratch.root + "/a").c_str(), (scratch.root + "/twin").c_str()) == 0);
  for (const FileOp op : {FileOp::copy_file, FileOp::move_file}) {
    CHECK(code(op, "a", "a", true) == Code::invalid_arguments);
    CHECK(code(op, "a", "twin", true) == Code::invalid_arguments);
    CHECK(code(op, "a", "b") == Code::already_exists);
    CHECK(code(op, "a", "d", true) == Code::is_a_directory);
    CHECK(code(op, "missing", "new/c") == Code::not_found);
  }
  CHECK(code(FileOp::copy_file, "d", "e") == Code::is_a_directory);
  CHECK(code(FileOp::move_file, "d", "d/e/g") == Code::invalid_arguments);
  CHECK(listing() == "a\nb\nd/\ntwin");
  CHECK(scratch.read("ws/a") + scratch.read("ws/b") + listing("d") == "ABf");

  CHECK(code(FileOp::copy_file, "a", "new/c") == Code::ok);
  CHECK(mode("new/c") == 0755);
  CHECK(code(FileOp::copy_file, "b", "a", true) == Code::ok);
  CHECK(code(FileOp::move_file, "new/c", "b", true) == Code::ok);
  CHECK(code(FileOp::move_file, "d", "x/y") == Code::ok);
  CHECK(scratch.read("ws/a") + scratch.read("ws/b") + scratch.read("ws/twin") + scratch.read("ws/x/y/f") == "BAAF");
}

TEST_CASE_FIXTURE(Workbench, "directories are made, listed and removed, and links are not followed") {
  scratch.write("out/keep", "K");
  scratch.symlink(scratch.outside, "ws/d/link");
  scratch.symlink("../out/keep", "ws/l");
  scratch.write("ws/d/esc\x1b[2J\n\xff", "");
  CHECK(code(FileOp::create_dir, "d/e/f") == Code::ok);
  CHECK(code(FileOp::create_dir, "d/e/f") == Code::ok);
  CHECK(code(FileOp::create_dir, "l") == Code::already_exists);
  CHECK(listing("d") == "e/\nesc\\x1b[2J\\x0a\\xff\nlink -> " + scratch.outside);
  CHECK(code(FileOp::move_file, "l", "m") == Code::ok);
  CHECK(code(FileOp::delete_file, "m") == Code::ok);
  CHECK(code(FileOp::delete_file, "d") == Code::is_a_directory);
  CHECK(code(FileOp::remove_dir, ".", "", true) == Code::invalid_path);
  CHECK(code(FileOp::remove_dir, "d/..", "", true) == Code::invalid_path);
  CHECK(code(FileOp::remove_dir, "d/link", "", true) == Code::not_a_directory);
  CHECK(code(FileOp::remove_dir, "d/e") == Code::not_empty);
  CHECK(code(FileOp::remove_dir, "d/e/f") == Code::ok);
  CHECK(code(FileOp::remove_dir, "d", "", true) == Code::ok);
  CHECK(listing() == "empty directory");
  CHECK(scratch.read("out/keep") == "K");

  for (int i = 0; i < 400; ++i) scratch.write(cat("ws/", i, std::string(200, 'n')), "");
  CHECK(contains(listing(), "of 400 entries"));
}

TEST_CASE_FIXTURE(Workbench, "with no normalizer before it, no tool gets out") {
  const auto attempts = [&](const std::string& directory) {
    std::vector<FileRequest> requests{
        {.op = FileOp::read_file, .path = directory + "/secret"},
        {.op = FileOp::edit, .path = directory + "/secret", .pattern = "decoy", .content = "x decoy"},
        {.op = FileOp::grep, .path = directory, .pattern = "decoy"},
        {.op = FileOp::grep, .path = directory + "/secret", .pattern = "decoy"},
        {.op = FileOp::glob, .path = directory, .pattern = "*"},
        {.op = FileOp::list_dir, .path = directory},
        {.op = FileOp::create_dir, .path = directory + "/made/deep"},
        {.op = FileOp::write_file, .path = directory + "/new/file"},
        {.op = FileOp::copy_file, .path = directory + "/secret", .destination = "stolen"},
        {.op = FileOp::copy_file, .path = "mine", .destination = directory + "/planted"},
        {.op = FileOp::move_file, .path = directory + "/secret", .destination = "taken"},
        {.op = FileOp::move_file, .path = "mine", .destination = directory + "/moved"},
        {.op = FileOp::delete_file, .path = directory + "/other"},
        {.op = FileOp::remove_dir, .path = directory + "/tree", .force = true},
    };
    return requests;
  };
  for (const std::string top : {"out", "ws2", "ws/in"}) {
    for (const char* name : {"/secret", "/other", "/tree/f"}) scratch.write(top + name, "decoy");
  }
  scratch.write("ws/mine", "mine");
  scratch.symlink("../out", "ws/relative");
  scratch.symlink(scratch.outside, "ws/absolute");
  scratch.symlink("../out/secret", "ws/file");
  scratch.symlink("../out/absent", "ws/dangling");
  const std::string snapshot = "cd .. && find out ws2 -printf '%p %s %i %C@\\n' | sort";
  const std::string before = scratch.shell(snapshot).out;

  const auto refused = [&](const FileRequest& request) {
    const FileReply reply = tools.call(request);
    INFO(request.path, " ", request.destination, ": ", reply.content);
    CHECK((reply.code == Code::outside_workspace || reply.code == Code::symlink_escape));
  };
  for (const std::string& way :
       std::vector<std::string>{"../out", "../ws2", "in/../../out", scratch.outside, "relative", "absolute"}) {
    for (const FileRequest& request : attempts(way)) refused(request);
  }
  for (const char* link : {"file", "dangling", "..", "../", "/"}) {
    refused({.op = FileOp::read_file, .path = link});
    refused({.op = FileOp::write_file, .path = link});
    refused({.op = FileOp::edit, .path = link, .pattern = "decoy"});
    refused({.op = FileOp::copy_file, .path = link, .destination = "stolen"});
    refused({.op = FileOp::copy_file, .path = "mine", .destination = link, .overwrite = true});
  }
  refused({.op = FileOp::remove_dir, .path = "..", .force = true});
  CHECK(tools.grep("decoy").content == "in/other:1: decoy\nin/secret:1: decoy\nin/tree/f:1: decoy");
  CHECK(tools.glob("{relative,absolute}/**").content == "no matches");
  CHECK(scratch.shell(snapshot).out == before);
  for (const FileRequest& twin : attempts("in")) CHECK(tools.call(twin).code == Code::ok);
}

TEST_CASE_FIXTURE(Workbench, "a directory swapped for a link during calls never leads out") {
  scratch.write("ws/d/f", "inside");
  scratch.write("out/f", "decoy");
  scratch.symlink("../out", "ws/other");
  const Fd root = must(open_at(AT_FDCWD, scratch.root, O_PATH));
  int inside = 0;
  {
    const std::jthread swapper([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        ::renameat2(root.get(), "d", root.get(), "other", RENAME_EXCHANGE);
        std::this_thread::sleep_for(std::chrono::microseconds(1));
      }
    });
    for (int round = 0; round < 500 || inside == 0; ++round) {
      const std::string seen = tools.read("d/f").content;
      inside += seen == "inside" ? 1 : 0;
      CHECK(seen != "decoy");
      CHECK(tools.grep("decoy").content == "no matches");
      tools.write("d/f", "inside");
    }
  }
  CHECK(scratch.shell("cat $OUT/* && ls -A $OUT").out == "decoyf\n");
}

TEST_CASE_FIXTURE(Workbench, "edits of one file from two workers at once all land") {
  constexpr int kEdits = 40;
  std::string text(300 << 10, '.');  // Large enough for the calls of one worker to overlap too.
  for (int i = 0; i < kEdits; ++i) text += cat("<", i, " old>");
  scratch.write("ws/f", text);
  const Executor second(scratch);
  for (int i = 0; i < kEdits; ++i) {
    (i % 2 == 0 ? tools : second)
        .send({.op = FileOp::edit, .path = "f", .pattern = cat("<", i, " old>"), .content = "new"});
  }
  for (int i = 0; i < kEdits; ++i) CHECK((i % 2 == 0 ? tools : second).receive().code == Code::ok);
  CHECK(scratch.read("ws/f").substr(300 << 10) == repeated("new", kEdits));
  CHECK(listing() == "f");
}

TEST_CASE_FIXTURE(Workbench, "200 kills during edits leave the file whole, and the next write clears what they left") {
  const std::array<std::string, 2> forms{repeated("a line\n", 5000), repeated("b line\n", 5000)};
  scratch.write("ws/f", forms[0]);
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    Executor victim(scratch);
    REQUIRE(victim.read("f", 1, 1).code == Code::ok);
    for (int i = 0; i < 20; ++i) {
      victim.send(
          {.op = FileOp::edit, .path = "f", .pattern = {"ab"[i % 2]}, .content = {"ba"[i % 2]}, .replace_all = true});
    }
    std::this_thread::sleep_for(std::chrono::microseconds(random() % 3000));
    victim.kill();
    REQUIRE(std::ranges::count(forms, scratch.read("ws/f")) == 1);
  }
  CHECK(tools.write("f", "last").code == Code::ok);
  CHECK(listing() == "f");
}

}  // namespace
}  // namespace beneath::test
