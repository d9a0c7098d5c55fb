#include <map>

#include "common/base/text.hpp"
#include "common/protect/config_vetting.hpp"
#include "tests/support/fixture.hpp"

namespace beneath::test {
namespace {

TEST_CASE("all that everyday git writes to a config is inert") {
  const Scratch scratch;
  scratch.init_repository();
  std::map<std::string, std::string> configs{{"./.git/config", scratch.read("ws/.git/config")}};
  int changes = 0;
  for (const char* command : {
           "git config --global protocol.file.allow always",
           "git init -q plain && git init -q --bare bare.git && git init -q --shared --object-format=sha256 shared",
           "git clone -q . clone && git clone -q --bare . copy.git && git clone -q --mirror . mirror.git",
           "git clone -q --depth 1 --no-tags file://$W shallow && git clone -q --sparse --template= . sparse",
           "git config user.name 'A B' && git config user.email a@example.com",
           "git remote add origin bare.git && git remote add other git@example.com:a/b.git",
           "git push -qu origin main main:topic",
           "git branch -m main trunk && git checkout -q --track origin/main",
           "git remote rename origin upstream",
           "git remote remove other",
           "git worktree add -q --track -b side tree upstream/topic",
           "git submodule add -q $W/copy.git lib && git commit -qm lib",
           "git clone -q --recurse-submodules . full",
           "git submodule deinit -q lib",
           "git submodule update -q --init",
           "git sparse-checkout set --sparse-index a && git -C full/lib sparse-checkout set b",
           "git sparse-checkout disable && git gc -q && git branch -qD trunk",
       }) {
    INFO(command);
    CHECK_EXIT(scratch.shell(command), 0);
    const std::string found = scratch.shell("find . -name config -o -name config.worktree").out;
    for (const std::string_view path : split(found, '\n')) {
      std::string& known = configs[std::string(path)];
      const std::string now = scratch.read(cat("ws/", path));
      INFO(path);
      CHECK(vet_config_change(known, now, [](std::string_view) { return true; }).value_or("") == "");
      changes += std::exchange(known, now) != now;
    }
  }
  CHECK(changes > 20);
}

}  // namespace
}  // namespace beneath::test
