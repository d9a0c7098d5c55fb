#pragma once

#include <sys/syscall.h>

#include <cstdint>

// Calls and requests that are newer than the headers we build with. They are the same on x86-64 and aarch64.
namespace beneath::sys {

constexpr int kFchmodat2 = 452;
constexpr int kStatmount = 457;
constexpr int kListmount = 458;
constexpr int kLsmSetSelfAttr = 460;
constexpr int kSetxattrat = 463;
constexpr int kGetxattrat = 464;
constexpr int kListxattrat = 465;
constexpr int kRemovexattrat = 466;
constexpr int kOpenTreeAttr = 467;
constexpr int kFileSetattr = 469;
// Every call up to this one has been reviewed. Higher numbers get ENOSYS.
constexpr int kLastReviewed = 469;

constexpr std::uint32_t kSetFlags = 0x40086602;    // FS_IOC_SETFLAGS
constexpr std::uint32_t kSetFsxattr = 0x401c5820;  // FS_IOC_FSSETXATTR

// A prctl option that no kernel knows. The broker answers it with a description of what it holds.
constexpr int kAskOuterBeneath = 0x42454e45;
// With one of these as its second argument it is heeded from Beneath's own jobs alone: the worker's, and an undo's.
constexpr int kEndStep = 1;
constexpr int kCarryOutOrders = 2;

}  // namespace beneath::sys
