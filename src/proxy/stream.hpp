#pragma once

#include <poll.h>

#include <chrono>
#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "common/base/error.hpp"
#include "common/base/fd.hpp"

namespace beneath::net {

using Clock = std::chrono::steady_clock;
constexpr Clock::time_point kNever = Clock::time_point::max();

// A flag that can be waited for together with descriptors.
class Event {
 public:
  static Result<Event> make();
  void set() const;
  void clear() const;
  bool is_set() const;
  int fd() const { return fd_.get(); }

  // Waits until one of `fds` is ready. False at the deadline, or once this event is set.
  bool await(std::span<pollfd> fds, Clock::time_point deadline = kNever) const;

 private:
  Fd fd_;
};

// How the traffic in one direction ended.
enum class Flow : std::uint8_t { done, source_failed, sink_failed };

// A connected, non-blocking socket used in blocking style: every wait ends when `stop` is set. One thread may read
// while another writes. SIGPIPE must be blocked, since splice has no way to suppress it.
class Stream {
 public:
  static constexpr std::uint64_t kToTheEnd = std::numeric_limits<std::uint64_t>::max();

  Stream(Fd socket, const Event& stop);

  void set_deadline(Clock::time_point deadline) { deadline_ = deadline; }
  std::optional<std::string> read_exactly(std::size_t count);
  // With its newline. Nothing if the stream ends first or the line is over `limit` bytes.
  std::optional<std::string> read_line(std::size_t limit);
  // Lines up to and with an empty one.
  std::optional<std::string> read_block(std::size_t limit);
  bool write(std::string_view bytes);

  Flow copy_to(Stream& sink, std::uint64_t count = kToTheEnd);
  // Drops all that arrives, until the end.
  Flow discard();
  // Sends a last message, and gives the peer a moment to read it: closing with input unread would reset it.
  void finish(std::string_view bytes);
  // Makes the closing a reset, so that the peer does not take a broken stream for a whole one.
  void abort();

  // Runs the two directions side by side until both have ended, passing each end on as a half-close or a reset.
  friend void duplex(Stream& a, Stream& b, const std::function<Flow()>& a_to_b, const std::function<Flow()>& b_to_a);

 private:
  enum class Input : std::uint8_t { some, ended, failed, abandoned };
  Input fill();
  bool await_input(int bytes, Clock::duration patience) const;
  // Moves bulk data without copying it, until the input pauses or ends.
  Flow splice_while_busy(Stream& sink, std::uint64_t& count);
  bool send(std::size_t count, const std::function<ssize_t(std::size_t left)>& call);

  Fd socket_;
  const Event* stop_;
  int other_side_ = -1;  // While relaying: once it has hung up, there is no point in waiting for input.
  Clock::time_point deadline_ = kNever;
  std::string unread_;
};

// Copies both ways until both have ended.
void relay(Stream& a, Stream& b);

}  // namespace beneath::net
