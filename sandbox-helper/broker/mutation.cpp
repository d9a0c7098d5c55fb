#include "sandbox-helper/broker/mutation.hpp"

#include "common/base/path.hpp"

namespace beneath::broker {

Site site_of(int directory, const std::string& path) {
  Site site;
  site.at.parent = Fd(::fcntl(directory, F_DUPFD_CLOEXEC, 0));
  site.at.name = last_component(path);
  site.at.path = path;
  site.at.file = site.at.status();
  return site;
}

bool alters_file(const Mutation& mutation, const Entry& entry) {
  if (!entry.file || mutation.is_on_names() || mutation.is<SetTimes>()) return false;
  const Status& file = *entry.file;
  if (const auto* open = mutation.as<Open>()) {
    return entry.is(S_IFREG) && open->is_for_changing() && !open->has(O_DIRECTORY) && !entry.trailing_slash;
  }
  if (const auto* change = mutation.as<SetMode>()) return ((file.stx_mode ^ change->mode) & 07777) != 0;
  if (const auto* change = mutation.as<SetOwner>()) {
    // Nobody here can give a file away, but any chown takes its special bits.
    const bool regroups = change->group != file.stx_gid && change->group != ~gid_t{0};
    return regroups || (!entry.is(S_IFDIR) && (file.stx_mode & (S_ISUID | S_ISGID)) != 0);
  }
  return true;
}

bool creates_name(const Mutation& mutation, const Entry& entry) {
  if (entry.file) return false;
  const auto* open = mutation.as<Open>();
  if (open != nullptr) return open->has(O_CREAT) && !open->has(Open::kTmpfile) && !entry.trailing_slash;
  return mutation.is_on_names() && !mutation.is<Remove>();
}

}  // namespace beneath::broker
