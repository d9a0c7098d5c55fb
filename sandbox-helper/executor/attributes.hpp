#pragma once

namespace beneath::executor {

// Gives the new file `to` the owner, group, mode, ACL and other extended attributes of `from`. Returns whether it can
// now stand in for `from`: it cannot if any of that failed, or if `from` has flags of its own or is a mount point.
bool copy_attributes(int from, int to);

}  // namespace beneath::executor
