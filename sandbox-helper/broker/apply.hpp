#pragma once

#include "sandbox-helper/broker/mutation.hpp"

namespace beneath::broker {

// Lends the broker a caller's umask, so that the kernel applies it, or a default ACL, as it would have. Our threads
// have one between them, and a container forbids parting it.
class UmaskLoan {
 public:
  explicit UmaskLoan(mode_t mask);
  UmaskLoan(UmaskLoan&&) = delete;
  ~UmaskLoan();
};

// Makes a change that has been judged. Only the commit point calls it. An open returns our own descriptor, and does
// not truncate if `truncate_later`.
CallResult apply(const Mutation& mutation, const Site& site, bool truncate_later = false);
// The same for a change of the file itself, on a descriptor that may be O_PATH.
CallResult apply_to_file(const Mutation& mutation, int file);

// Opens the name without following it.
Fd open_entry(const Location& location, int flags, mode_t mode);
// Opens the file behind a descriptor again.
CallResult reopen(int file, int flags);

}  // namespace beneath::broker
