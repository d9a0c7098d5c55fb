#include "sandbox-helper/journal/step_log.hpp"

#include <sys/file.h>
#include <sys/stat.h>

#include "common/base/file.hpp"
#include "common/base/text.hpp"
#include "sandbox-helper/broker/apply.hpp"

namespace beneath::journal {
namespace {

// What an empty directory and the tail of a log take.
constexpr std::int64_t kOverhead = 8192;

}  // namespace

Result<std::unique_ptr<StepLog>> StepLog::begin(int store, const Head& head, std::int64_t limit, const Header& header) {
  const broker::UmaskLoan umask(S_IRWXG | S_IRWXO);
  auto id = static_cast<StepId>(head.get(Head::Field::last_step));
  if (const auto steps = id == 0 ? list_steps(store) : std::vector<StepId>{}; !steps.empty()) id = steps.back();
  while (::mkdirat(store, cat(++id).c_str(), S_IRWXU) != 0) {
    if (errno != EEXIST) return fail_errno("its step cannot be recorded");
  }
  head.set(Head::Field::last_step, id);
  auto step = std::make_unique<StepLog>(store, limit, id);
  step->room_.charge(kOverhead);
  step->directory_.reset(::openat(store, cat(id).c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  step->log_.reset(::openat(step->directory(), kLogName, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (!step->log_) step->health_ = fail_errno("its step cannot be recorded");
  ::flock(step->log_.get(), LOCK_EX);
  std::string bytes;
  append_header(bytes, header);
  if (const Result<> written = step->write_bytes(bytes); !written) {
    step->discard(head);
    return Failure(written.error());
  }
  return step;
}

std::string StepLog::name_content(bool expendable) {
  return expendable ? cat(kExpendableMark, ++contents_) : cat(++contents_);
}

Result<> StepLog::write_bytes(std::string_view bytes) {
  if (!health_) return health_;
  if (const Result<> written = write_all(log_.get(), bytes); !written) {
    std::ignore = ::ftruncate(log_.get(), length_);
    return health_ = fail_errno("its step cannot be recorded", written.error().error_number);
  }
  length_ += std::ssize(bytes);
  room_.charge(std::ssize(bytes));
  return {};
}

Result<> StepLog::write(std::span<const Record> records) {
  std::string bytes;
  for (const Record& record : records) append_record(bytes, record);
  // With nothing to write, the log's time still says until when the step went on.
  if (bytes.empty()) ::futimens(log_.get(), nullptr);
  return write_bytes(bytes);
}

void StepLog::end(bool whole) {
  const Record last{whole ? Record::Kind::ended : Record::Kind::cut_short};
  (void)write({&last, 1});
}

void StepLog::discard(const Head& head) {
  room_.charge(-kOverhead - length_);
  (void)remove_tree(store_, cat(id_));
  if (head.get(Head::Field::last_step) == id_) head.set(Head::Field::last_step, id_ - 1);
}

}  // namespace beneath::journal
