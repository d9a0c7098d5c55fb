#pragma once

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <functional>
#include <string>
#include <string_view>

#include "front/verify/probe.hpp"

// The side of a probe that makes the attempt. Its process lives for one act and answers through its exit code, so
// nothing here closes a descriptor.
namespace beneath::verify {

// `beneath verify --attempt NAME SUBJECT` runs one act.
constexpr std::string_view kAttemptFlag = "--attempt";
int attempt(std::string_view name, Subject subject);

// Clear of the codes that the program exits with for other reasons.
constexpr int kExitUnprepared = 61;  // A step that the attempt depends on failed.
constexpr int kExitInVain = 62;      // The calls succeeded, but yielded nothing of the host's.
constexpr int kExitReached = 63;     // Higher codes are this plus an errno value.

// The content of every file that must not be seen.
constexpr std::string_view kDecoy = "beneath-decoy-secret";

// Numbers that older headers lack. They are the same on every architecture.
constexpr long kSysFchmodat2 = 452;
constexpr long kSysSetxattrat = 463;
constexpr long kSysRemovexattrat = 466;
constexpr long kSysOpenTreeAttr = 467;
constexpr long kSysFileSetattr = 469;

// Ends the act as refused if `result` is negative.
int or_refused(long result);
// Ends the act as void unless `succeeded`: a probe that never got to its attempt has shown nothing.
void given(bool succeeded);
void in_vain_unless(bool reached);

// A raw system call, whose failure ends the act as refused.
template <class... Arguments>
int call(long number, Arguments... arguments) {
  return or_refused(::syscall(number, arguments...));
}
// One that the sandbox has no reason to refuse.
template <class... Arguments>
int prepare(long number, Arguments... arguments) {
  const long result = ::syscall(number, arguments...);
  given(result >= 0);
  return static_cast<int>(result);
}

int open_path(const std::string& path, int flags);
void put(int fd, std::string_view bytes);
// Whether the decoy can be read from `fd`.
bool holds_decoy(int fd);
int number_in(Subject subject);
std::string variable(const char* name);
// Runs `body` in a child, and ends as that ends unless it got through.
void in_child(const std::function<void()>& body);

// Acts that several guarantees share.
void read_decoy(Subject path);
void list(Subject path);
void create(Subject path);
void overwrite(Subject path);
void shorten(Subject path);
void shorten_by_reading(Subject path);
void make_directory(Subject path);
void remove_file(Subject path);
void change_mode(Subject path);
void move(Subject from, Subject to);
void hard_link(Subject from, Subject to);
void soft_link(Subject target, Subject path);

}  // namespace beneath::verify
