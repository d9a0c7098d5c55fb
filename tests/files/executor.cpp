#include "tests/files/executor.hpp"

#include <grp.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <csignal>

#include "common/base/file.hpp"
#include "common/base/text.hpp"
#include "sandbox-helper/executor/worker.hpp"

namespace beneath::test {

Executor::Executor(const Scratch& scratch, const std::function<void()>& before_opening_root) : root_(scratch.root) {
  auto [near, far] = must(Channel::make_pair());
  pid_ = ::fork();
  if (pid_ < 0) throw std::runtime_error("fork");
  if (pid_ == 0) {
    near = {};
    ::umask(022);
    const auto user = scratch.setting.user;
    if (user && (::setgroups(0, nullptr) != 0 || ::setgid(*user) != 0 || ::setuid(*user) != 0)) ::_exit(99);
    if (before_opening_root) before_opening_root();
    ::_exit(serve_file_tools(std::move(far), ::open(root_.c_str(), O_PATH | O_DIRECTORY)));
  }
  channel_ = std::move(near);
}

void Executor::send(const FileRequest& request, int index) const {
  must(channel_.send(request, std::span(&index, index < 0 ? 0 : 1)));
}

FileReply Executor::receive() const {
  FileReply reply = must(channel_.receive<FileReply>());
  CHECK(reply.content.size() <= kMaxContentBytes);
  CHECK(!make_valid_utf8(reply.content));
  return reply;
}

FileReply Executor::call(FileRequest request, int index) const {
  request.root = root_;
  send(request, index);
  return receive();
}

FileReply Executor::read(const std::string& path, std::uint64_t offset, std::uint64_t limit) const {
  return call({.op = FileOp::read_file, .path = path, .offset = offset, .limit = limit});
}

FileReply Executor::write(const std::string& path, const std::string& content) const {
  return call({.op = FileOp::write_file, .path = path, .content = content});
}

FileReply Executor::edit(const std::string& path, const std::string& old, const std::string& now, bool all) const {
  return call({.op = FileOp::edit, .path = path, .pattern = old, .content = now, .replace_all = all});
}

FileReply Executor::grep(const std::string& pattern, const std::string& dir) const {
  return call({.op = FileOp::grep, .path = dir, .pattern = pattern});
}

FileReply Executor::glob(const std::string& pattern, const std::string& dir) const {
  return call({.op = FileOp::glob, .path = dir, .pattern = pattern});
}

void Executor::kill() {
  if (pid_ == 0) return;
  ::kill(pid_, SIGKILL);
  ::waitpid(std::exchange(pid_, 0), nullptr, 0);
}

std::size_t Executor::peak_memory() const {
  const std::string status = must(read_file(AT_FDCWD, cat("/proc/", pid_, "/status"), 1 << 16));
  return std::stoul(status.substr(status.find("VmHWM:") + 6)) << 10;
}

std::uint64_t fact(const FileReply& reply, std::string_view name) {
  for (const Fact& each : reply.metadata) {
    if (each.name == name) return each.number;
  }
  throw std::runtime_error(cat("no ", name, " in the reply: ", reply.content.substr(0, 200)));
}

std::string repeated(std::string_view text, std::size_t times) {
  std::string out;
  while (times-- > 0) out += text;
  return out;
}

}  // namespace beneath::test
