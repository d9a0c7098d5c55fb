#pragma once

#include <functional>

#include "sandbox-helper/broker/vetting.hpp"

namespace beneath::broker {

// A path argument and the directory that it starts from.
struct PathArgument {
  int directory;
  std::uint64_t address;
};

// The calls that make, move and remove names. A command has no right to any of them, so whatever is not done here can
// be left to the kernel to refuse.
class NameCalls {
 public:
  NameCalls(Gate& gate, Vetting& vetting) : gate_(gate), vetting_(vetting) {}

  CallResult mkdir(TrappedCall& call, PathArgument path, mode_t mode);
  CallResult mknod(TrappedCall& call, PathArgument path, mode_t mode, dev_t device);
  CallResult symlink(TrappedCall& call, std::uint64_t target, PathArgument path);
  CallResult link(TrappedCall& call, PathArgument from, PathArgument to, int flags);
  CallResult rename(TrappedCall& call, PathArgument from, PathArgument to, unsigned flags);
  CallResult unlink(TrappedCall& call, PathArgument path, int flags);

  // Judges a new name and has `make` make it.
  CallResult create(TrappedCall& call, const char* operation, int directory, const std::string& text, Change change,
                    const std::function<long(const Location&)>& make);

 private:
  Result<Location> find(TrappedCall& call, const char* operation, PathArgument path, Last last = Last::entry);
  Result<> permit_move(const Location& from, const Location& to, const Status& status);

  Gate& gate_;
  Vetting& vetting_;
};

}  // namespace beneath::broker
