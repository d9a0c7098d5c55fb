#include "sandbox-helper/broker/commit.hpp"

#include <sys/resource.h>
#include <sys/syscall.h>

#include <csignal>
#include <thread>

#include "common/base/file.hpp"
#include "common/base/text.hpp"
#include "sandbox-helper/broker/apply.hpp"
#include "sandbox-helper/broker/shared_entries.hpp"

namespace beneath::broker {
namespace {

using namespace std::chrono_literals;

// Another change has a file in hand for microseconds, unless its broker has been stopped.
constexpr auto kPatience = 5s;
constexpr int kQuickAttempts = 20;

bool is_nameless(const Entry& entry) { return !entry.parent && !entry.unsearchable; }

bool has_other_names(const Entry& entry) {
  return entry.file && !entry.is(S_IFDIR) && entry.file->stx_nlink > (is_nameless(entry) ? 0U : 1U);
}

// An ACL holds the mode too.
bool may_make_executable(const Mutation& mutation) {
  const auto* change = mutation.as<SetMode>();
  return change != nullptr ? (change->mode & 0111) != 0 : mutation.is<SetAttribute>();
}

bool has_entries(const Location& location) {
  const auto entries = list_directory(location.parent.get(), location.name);
  return entries && !entries->empty();
}

bool leads_through_link(const Mutation& mutation, const Site& site) {
  return site.at.path != mutation.subject.path || (mutation.source && site.from.path != mutation.source->path);
}

Result<> require_writable(const Entry& entry) {
  const int failed = entry.object ? ::access(path_of_fd(entry.object.get()).c_str(), W_OK)
                                  : ::faccessat(entry.parent.get(), entry.name.c_str(), W_OK, 0);
  return failed != 0 ? error(errno) : Result<>();
}

// The kernel would hold us to our own limit.
Result<> obey_size_limit(TrappedCall& call, const Mutation& mutation, const Entry& entry) {
  const auto* truncate = mutation.as<Truncate>();
  if (truncate == nullptr || !entry.is(S_IFREG)) return {};
  rlimit limit{};
  if (::prlimit(call.tid(), RLIMIT_FSIZE, nullptr, &limit) != 0) return error(errno);
  if (static_cast<rlim_t>(truncate->length) <= std::max<rlim_t>(limit.rlim_cur, entry.file->stx_size)) return {};
  TRY(require_writable(entry));
  ::syscall(SYS_tgkill, TRY(call.process()), call.tid(), SIGXFSZ);
  return error(EFBIG);
}

// Runs `act` as the caller would have: with its umask, and in its own Landlock domain.
CallResult in_callers_place(TrappedCall& call, const Mutation& mutation, const std::function<CallResult()>& act) {
  const auto* open = mutation.as<Open>();
  std::optional<UmaskLoan> umask;
  if (open != nullptr ? open->has(O_CREAT | Open::kTmpfile) : mutation.is<MakeDirectory, MakeNode, MakeByHand>()) {
    umask.emplace(TRY(call.state()).umask);
  }
  return call.as_caller(act);
}

}  // namespace

CallResult Committer::commit(TrappedCall& call, const Mutation& mutation, const Otherwise& elsewhere) {
  staging_.settle(call);
  Progress progress{call, mutation, journal::Journal::Change(journal_)};
  if (!mutation.subject.path) {
    progress.file = TRY(open_file_of(call, bounds_.context().host, mutation.subject.fd));
    if (!may_make_executable(mutation) && is_newest(progress.file.get()))
      return apply_to_file(mutation, progress.file.get());
  }
  Clock::duration waited{};
  for (int attempts = 0; waited < kPatience; ++attempts) {
    if (Attempt result = attempt(progress, elsewhere)) return std::move(*result);
    if (!call.is_waiting()) return error(ESRCH);
    if (attempts < kQuickAttempts) {
      std::this_thread::yield();
      continue;
    }
    call.make_way();
    const auto pause = std::min<Clock::duration>(50us + waited / 4, 10ms);
    std::this_thread::sleep_for(pause);
    waited += pause;
  }
  bounds_.log().note(Denial::Kind::not_served, mutation.operation, progress.path,
                     "a sandbox of this workspace that is stopped or stuck has it in hand");
  return error(EBUSY);
}

Committer::Attempt Committer::attempt(Progress& progress, const Otherwise& elsewhere) {
  const Mutation& mutation = progress.mutation;
  Locks::Held held(locks_);
  Survey found = survey(progress.call, bounds_, mutation, progress.file);
  if (auto* settled = std::get_if<CallResult>(&found)) return std::move(*settled);
  if (auto* other = std::get_if<Elsewhere>(&found)) return elsewhere(std::move(other->entry));
  Site& site = std::get<Site>(found);
  progress.path = site.at.path;
  if (mutation.author != Author::command && leads_through_link(mutation, site)) return error(ELOOP);
  if (!lock_site(progress, site, held)) return std::nullopt;

  Ruling ruling = guard_.judge(mutation, site);
  if (mutation.author == Author::user) {
    ruling.outdates_table |= std::exchange(ruling.kind, Ruling::Kind::allow) != Ruling::Kind::allow;
  }
  // An undo does not write through a stand-in, whose refusal it would never hear of.
  if (mutation.author == Author::undo && ruling.kind == Ruling::Kind::vet && mutation.is<Open>())
    ruling.kind = Ruling::Kind::refuse;
  auditor_.note_way(ruling);
  if (ruling.kind == Ruling::Kind::refuse) return refusal(progress, site.at, std::move(ruling));
  if (ruling.kind == Ruling::Kind::copy_instead) return error(EXDEV);
  if (versions_.lacks_turn(mutation, site)) {
    held.release();
    const Result<> begun = versions_.begin();
    return begun ? Attempt() : Attempt(guard_.refuse(mutation.operation, site.at.path, begun.error().message));
  }
  // A directory of /tmp is removed by moving it, so nothing may be made in it meanwhile.
  if (mutation.is<Remove>() && site.at.is(S_IFDIR) && bounds_.is_shared_entry(site.at))
    ruling.trees.push_back(site.at.path);
  if (std::exchange(progress.trees, ruling.trees) != ruling.trees) return std::nullopt;
  if (const auto within = obey_size_limit(progress.call, mutation, site.at); !within) return Failure(within.error());

  // A file that is itself a grant was named by the user, other names and all.
  const Place* place = bounds_.context().places.writable_around(site.at.path);
  const bool alters = ruling.kind == Ruling::Kind::allow && alters_file(mutation, site.at) &&
                      (place == nullptr || place->path != site.at.path);
  const Entry& file = mutation.is<MakeLink>() ? site.from : site.at;
  LinkCensus::Names names;
  bool has_name_outside = false;
  if (has_other_names(file) && (alters || is_nameless(file))) {
    auto own = own_names(progress, file, held);
    if (!own) return std::nullopt;
    names = std::move(*own);
    has_name_outside = names.paths.size() + names.unseen < file.file->stx_nlink;
    if (has_name_outside && mutation.is<MakeLink>()) return error(EXDEV);
  }
  if (ruling.kind == Ruling::Kind::vet && !has_name_outside) return make_vetted(progress, site, ruling, held);

  // The change is allowed, and nothing has been touched.
  if (!progress.change.record(mutation, site, names.paths)) {
    held.release();
    progress.call.make_way();
    progress.change.prepare([&] { return progress.call.is_waiting(); });
    return std::nullopt;
  }
  Attempt result = has_name_outside ? make_on_copy(progress, file, names, held) : make(progress, site);
  progress.change.conclude(result && *result);
  auditor_.note_done(site, ruling);
  if (ruling.outdates_table) guard_.outdate_table();
  return result;
}

bool Committer::lock_site(const Progress& progress, Site& site, Locks::Held& held) const {
  const bool alone = progress.mutation.is_on_names() || progress.copy.has_value();
  const auto lock_entry = [&](Entry* entry) {
    if (!entry->path.empty() && !(held.take_path(entry->path) && has_same_path(bounds_.context().places, *entry)))
      return false;
    return !entry->file || (held.take_file(*entry->file, alone) && is_still_there(*entry));
  };
  return std::ranges::all_of(progress.trees, [&](const std::string& top) { return held.take_tree(top); }) &&
         std::ranges::all_of(std::array{&site.at, &site.from}, lock_entry);
}

CallResult Committer::refusal(const Progress& progress, const Entry& entry, Ruling ruling) {
  const Mutation& mutation = progress.mutation;
  // To git the checkout is gone, and it would complain at every gc that its record is not.
  if (mutation.is<Remove>() && ruling.rule == kRecordRule && is_pruning_worktrees(progress.call)) return Reply{};
  // What would fail anyway is no denial. Programs try to remove the parents of what they have removed, for one.
  const auto* open = mutation.as<Open>();
  if ((mutation.only_makes_name() || (open != nullptr && open->is_exclusive())) && entry.status()) return error(EEXIST);
  const auto* remove = mutation.as<Remove>();
  if (remove != nullptr && remove->flags == AT_REMOVEDIR && entry.is(S_IFDIR) && has_entries(entry))
    return error(ENOTEMPTY);
  return guard_.refuse(mutation.operation, ruling.path, std::move(ruling.rule));
}

Committer::Attempt Committer::make_vetted(Progress& progress, const Site& site, const Ruling& ruling,
                                          Locks::Held& held) {
  TrappedCall& call = progress.call;
  const LetGo let_go = [&] {
    held.release();
    call.make_way();
    return call.is_waiting();
  };
  return progress.mutation.is<Open>() ? staging_.open(call, progress.mutation, site, ruling, let_go)
                                      : vetting_.make(call, progress.mutation, site, ruling, let_go);
}

CallResult Committer::make_own(const Mutation& mutation, const Site& site) {
  journal::Journal::Change change(journal_);
  change.never_wait();
  change.record(mutation, site);
  CallResult result = apply(mutation, site);
  change.conclude(result.has_value());
  if (result) note_done(mutation, site);
  guard_.outdate_table();
  return result;
}

void Committer::tend() {
  staging_.tend();
  versions_.tend();
}

void Committer::finish() {
  staging_.finish();
  auditor_.finish();
  versions_.finish();
}

std::optional<LinkCensus::Names> Committer::own_names(Progress& progress, const Entry& entry, Locks::Held& held) {
  if (entry.parent) census_.note_name(*entry.file, entry.path);
  LinkCensus::Names names = census_.names_of(*entry.file);
  if (names.moving) return std::nullopt;
  if (!names.settled && !std::exchange(progress.has_walked, true)) {
    held.release();
    progress.call.make_way();
    census_.walk(progress.call, *entry.file);
    return std::nullopt;
  }
  // A protected name counts as one outside.
  std::erase_if(names.paths, [&](const std::string& path) { return path != entry.path && guard_.protects(path); });
  // The name of a file that is a mount is not one of its links.
  if (entry.parent && names.unseen == 0 && std::ranges::count(names.paths, entry.path) == 0) names = {};
  return names;
}

Committer::Attempt Committer::make_on_copy(Progress& progress, const Entry& entry, const LinkCensus::Names& found,
                                           Locks::Held& held) {
  const Mutation& mutation = progress.mutation;
  const std::vector<std::string>& names = found.paths;
  const auto refuse = [&](const Error& cause) {
    bounds_.log().note(Denial::Kind::not_served, mutation.operation, entry.path,
                       cat("it has a hard link that must not change, and cannot be given a copy: ", cause.message));
    return error(cause.error_number);
  };
  const auto* open = mutation.as<Open>();
  if (mutation.is<Open, Truncate>()) {
    if (const auto writable = require_writable(entry); !writable) return Failure(writable.error());
  }
  if (names.empty()) return refuse({.message = "its name cannot be replaced", .error_number = EPERM});
  if (!found.closed.empty()) {
    return refuse(
        {.message = cat("that link may lie in ", found.closed, ", which cannot be listed"), .error_number = EACCES});
  }
  if (!progress.copy) {
    held.release();
    progress.call.make_way();
    auto copy = PrivateCopy::make(progress.call, entry, open == nullptr || !open->has(O_TRUNC));
    if (!copy) return refuse(copy.error());
    progress.copy.emplace(std::move(*copy));
    return std::nullopt;
  }
  if (!progress.copy->is_of(*entry.file)) {
    return refuse({.message = "it changed while it was copied", .error_number = EBUSY});
  }

  // The change is tried while no name leads to the copy, so that a failure leaves the links as they were.
  const PrivateCopy copy = std::move(*progress.copy);
  progress.copy.reset();
  CallResult result = progress.call.as_caller([&] { return apply_to_file(mutation, copy.fd()); });
  if (!result) return result;
  result->descriptor.reset();
  const auto status = status_of(copy.fd());
  if (!status || !held.take_file(*status, true)) return std::nullopt;
  if (const auto installed = copy.install(bounds_.context().places, names); !installed)
    return refuse(installed.error());
  for (const std::string& name : names) {
    census_.forget_name(*entry.file, name);
    if (names.size() > 1) census_.note_name(*status, name);
    bounds_.note_made(locate_true_name(bounds_.context().places, name));
  }
  // A descriptor must come by the real name, which /proc shows.
  return open != nullptr ? Attempt() : Attempt(std::move(result));
}

Committer::Attempt Committer::make(Progress& progress, const Site& site) {
  TrappedCall& call = progress.call;
  const Mutation& mutation = progress.mutation;
  const Entry& entry = site.at;
  const auto* open = mutation.as<Open>();
  // Another thread could take the caller's last free descriptor, so the file is emptied only once it has been given.
  const bool truncate_later = open != nullptr && mutation.author == Author::command && open->has(O_TRUNC) &&
                              open->has(O_ACCMODE) && alters_file(mutation, entry) &&
                              (entry.file->stx_attributes & STATX_ATTR_APPEND) == 0 && !call.has_own_domain() &&
                              !call.state().value_or(TrappedCall::State{}).only_thread;
  const auto plainly = [&] {
    return in_callers_place(call, mutation, [&] { return apply(mutation, site, truncate_later); });
  };
  Attempt shared = apply_in_shared(call, bounds_, mutation, site, plainly);
  CallResult result = shared ? std::move(*shared) : plainly();
  if (!result) {
    const auto* rename = mutation.as<Rename>();
    const bool may_exist = (open != nullptr && !open->is_exclusive()) || (rename != nullptr && rename->flags == 0);
    const bool turned_up = may_exist && !entry.file && result.error().error_number == EEXIST;
    return turned_up ? Attempt() : Attempt(std::move(result));
  }
  if (open != nullptr && mutation.author == Author::command) {
    const Fd file = std::move(result->descriptor);
    const auto made = creates_name(mutation, entry) ? status_of(file.get()) : std::nullopt;
    result = call.give(file.get(), open->has(O_CLOEXEC));
    if (result && truncate_later && ::ftruncate(file.get(), 0) != 0) return error(errno);
    if (!result && made) {
      Locks::Held held(locks_);
      Entry stray{locate_true_name(bounds_.context().places, entry.path), made};
      if (held.take_file(*made, true) && stray.parent && is_still_there(stray))
        apply({"open", Remove{}}, {std::move(stray)});
    }
    if (!result) return result;
    const std::lock_guard lock(mutex_);
    if (made) newest_epoch_ = journal_.epoch();
    if (made) newest_ = (made->stx_mask & STATX_BTIME) != 0 ? std::optional(id_of(*made)) : std::nullopt;
  }
  note_done(mutation, site);
  return result;
}

void Committer::note_done(const Mutation& mutation, const Site& site) {
  const auto& [to, from] = site;
  const auto* rename = mutation.as<Rename>();
  if (mutation.is<Remove, Rename, Install>() && to.file) census_.forget_name(*to.file, to.path);
  const bool replaces = rename != nullptr && rename->flags == 0 && to.file && id_of(*to.file) != id_of(*from.file);
  if (mutation.is<Remove>() || replaces) census_.note_unlink(*to.file);
  if (mutation.is<MakeLink>()) census_.note_link(*from.file, !is_nameless(from));
  if (rename != nullptr) census_.forget_name(*from.file, from.path);
  if (mutation.is<MakeLink>() && from.parent) census_.note_name(*from.file, from.path);
  if (mutation.is<MakeLink>() || (rename != nullptr && has_other_names(from))) census_.note_name(*from.file, to.path);
  guard_.note_done(mutation, site);
}

// Programs set the times and mode of the file that they have just made. It can have become protected since only as a
// hook that git ignores, so while it stays one it need not be looked for and judged again. Nor need it be recorded
// while the journal has yet to stamp it.
bool Committer::is_newest(int file) {
  const auto status = status_of(file);
  const std::lock_guard lock(mutex_);
  return status && status->stx_nlink == 1 && id_of(*status) == newest_ && newest_epoch_ == journal_.epoch();
}

}  // namespace beneath::broker
