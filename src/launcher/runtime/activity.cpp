#include "launcher/runtime/activity.hpp"

namespace beneath {
namespace {

Failure retired() { return fail(Code::invalid_root, "this runtime's workspace has been replaced by another"); }

}  // namespace

Activity::Ticket::~Ticket() {
  if (owner_ == nullptr) return;
  const std::lock_guard lock(owner_->mutex_);
  --owner_->count_of(kind_);
}

int& Activity::count_of(Kind kind) {
  if (kind == Kind::call) return calls_;
  return kind == Kind::compaction ? compactions_ : rebuilds_;
}

Result<Activity::Ticket> Activity::begin(Kind kind) {
  const std::lock_guard lock(mutex_);
  if (retired_) return retired();
  if (rebuilds_ > 0) return fail(Code::busy, "the workspace is being rebuilt; try again when that is done");
  if (kind == Kind::rebuild && calls_ > 0) {
    return fail(Code::busy, "the workspace cannot change while a call is running; wait for it or cancel it");
  }
  if (kind == Kind::rebuild && compactions_ > 0) {
    return fail(Code::busy, "the workspace cannot change while a compaction is running; wait for it");
  }
  ++count_of(kind);
  return Result<Ticket>(tl::in_place, *this, kind);
}

Result<> Activity::check_current() const {
  const std::lock_guard lock(mutex_);
  return retired_ ? retired() : Result<>();
}

void Activity::retire() {
  const std::lock_guard lock(mutex_);
  retired_ = true;
}

}  // namespace beneath
