#include "tests/net/private_network.hpp"

#include <sched.h>
#include <sys/mount.h>

#include <cstring>

#include "common/base/file.hpp"
#include "common/base/text.hpp"
#include "common/net/interfaces.hpp"

namespace beneath::test {
namespace {

void require(bool succeeded, const char* what) {
  if (!succeeded) throw std::runtime_error(cat(what, ": ", std::strerror(errno)));
}

void put(const std::string& path, const std::string& content) {
  must(write_all(must(open_at(AT_FDCWD, path, O_WRONLY)).get(), content));
}

void enter_namespaces() {
  if (::unshare(CLONE_NEWNET | CLONE_NEWNS) == 0) return;
  const uid_t uid = ::getuid();
  const gid_t gid = ::getgid();
  require(::unshare(CLONE_NEWUSER | CLONE_NEWNET | CLONE_NEWNS) == 0, "unshare");
  put("/proc/self/uid_map", cat(uid, ' ', uid, " 1"));
  put("/proc/self/setgroups", "deny");
  put("/proc/self/gid_map", cat(gid, ' ', gid, " 1"));
}

}  // namespace

PrivateNetwork::PrivateNetwork() {
  static bool entered = false;
  if (!entered) {
    enter_namespaces();
    require(::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0, "mount");
    for (const char* address : {kFarAddress, kFarAddress6, kNameServer})
      must(net::add_to_loopback(*net::Address::parse(address)));
    entered = true;
  }
  replace_in_etc("hosts", "127.0.0.1 localhost\n::1 localhost\n");
  replace_in_etc("resolv.conf", cat("nameserver ", kNameServer, "\n"));
}

PrivateNetwork::~PrivateNetwork() {
  for (const std::string& path : mounts_) ::umount2(path.c_str(), MNT_DETACH);
}

void PrivateNetwork::replace_in_etc(const std::string& name, const std::string& content) {
  const std::string file = cat(files_.outside, '/', mounts_.size());
  const std::string path = "/etc/" + name;
  files_.write(file, content);
  require(::mount(file.c_str(), path.c_str(), nullptr, MS_BIND, nullptr) == 0, "mount");
  mounts_.push_back(path);
}

}  // namespace beneath::test
