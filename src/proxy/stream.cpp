#include "proxy/stream.hpp"

#include <fcntl.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <thread>
#include <vector>

namespace beneath::net {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kChunk = 32 << 10;
constexpr int kPipeSize = 1 << 20;
constexpr std::uint64_t kLongRun = 4 << 20;
constexpr auto kParting = 2s;

// A pipe for splice. Only a few bulk transfers hold one at a time: pipe buffers count against a limit per user, and
// past it all of the user's programs get tiny pipes.
class Pipe {
 public:
  Pipe() {
    std::array<int, 2> ends{};
    if (++taken > kMost || ::pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK) != 0) {
      --taken;
      return;
    }
    out.reset(ends[0]);
    in.reset(ends[1]);
    ::fcntl(in.get(), F_SETPIPE_SZ, kPipeSize);
  }
  Pipe(Pipe&&) = delete;
  ~Pipe() {
    if (in) --taken;
  }

  Fd in, out;  // Empty if none was to be had.

 private:
  static constexpr int kMost = 8;
  static inline std::atomic<int> taken = 0;
};

void set_option(const Fd& socket, int level, int option, int value) {
  ::setsockopt(socket.get(), level, option, &value, sizeof value);
}

ssize_t move_bytes(const Fd& from, const Fd& to, std::size_t count) {
  return ::splice(from.get(), nullptr, to.get(), nullptr, count, SPLICE_F_NONBLOCK);
}

}  // namespace

Result<Event> Event::make() {
  Event event;
  event.fd_.reset(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  if (!event.fd_) return fail_errno("eventfd");
  return event;
}

void Event::set() const { ::eventfd_write(fd(), 1); }

void Event::clear() const {
  eventfd_t count = 0;
  ::eventfd_read(fd(), &count);
}

bool Event::is_set() const {
  pollfd ready{fd(), POLLIN, 0};
  return ::poll(&ready, 1, 0) > 0;
}

bool Event::await(std::span<pollfd> fds, Clock::time_point deadline) const {
  std::vector<pollfd> all(fds.size() + 1, {fd(), POLLIN, 0});
  std::ranges::copy(fds, all.begin());
  int ready = 0;
  do {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
    ready = ::poll(all.data(), all.size(), deadline == kNever ? -1 : static_cast<int>(std::max(left, 0ms).count()));
  } while (ready < 0 && errno == EINTR);
  std::copy_n(all.begin(), fds.size(), fds.begin());
  return ready > 0 && all.back().revents == 0;
}

Stream::Stream(Fd socket, const Event& stop) : socket_(std::move(socket)), stop_(&stop) {
  set_option(socket_, IPPROTO_TCP, TCP_NODELAY, 1);
  // A quiet stream may stay open for ever, so only probes can tell it from a dead one.
  set_option(socket_, SOL_SOCKET, SO_KEEPALIVE, 1);
  set_option(socket_, IPPROTO_TCP, TCP_KEEPIDLE, 60);
}

Stream::Input Stream::fill() {
  std::array<char, kChunk> chunk;
  for (;;) {
    // Waiting first, even when there is input, lets a stop or a deadline end a stream that never pauses.
    std::array<pollfd, 2> fds{{{socket_.get(), POLLIN, 0}, {other_side_, 0, 0}}};
    if (!stop_->await(fds, deadline_) || fds[1].revents != 0 || Clock::now() > deadline_) return Input::abandoned;
    const ssize_t got = ::recv(socket_.get(), chunk.data(), chunk.size(), 0);
    if (got < 0 && errno == EAGAIN) continue;
    if (got <= 0) return got == 0 ? Input::ended : Input::failed;
    unread_.append(chunk.data(), static_cast<std::size_t>(got));
    return Input::some;
  }
}

bool Stream::send(std::size_t count, const std::function<ssize_t(std::size_t)>& call) {
  while (count > 0) {
    pollfd writable{socket_.get(), POLLOUT, 0};
    if (const ssize_t sent = call(count); sent > 0) {
      count -= static_cast<std::size_t>(sent);
    } else if (sent == 0 || errno != EAGAIN || !stop_->await({&writable, 1})) {
      return false;
    }
  }
  return true;
}

std::optional<std::string> Stream::read_exactly(std::size_t count) {
  while (unread_.size() < count) {
    if (fill() != Input::some) return std::nullopt;
  }
  std::string bytes = unread_.substr(0, count);
  unread_.erase(0, count);
  return bytes;
}

std::optional<std::string> Stream::read_line(std::size_t limit) {
  for (std::size_t searched = 0;;) {
    if (const std::size_t end = unread_.find('\n', searched); end < limit) return read_exactly(end + 1);
    searched = unread_.size();
    if (searched >= limit || fill() != Input::some) return std::nullopt;
  }
}

std::optional<std::string> Stream::read_block(std::size_t limit) {
  std::string block;
  while (const auto line = read_line(limit - block.size())) {
    block += *line;
    if (*line == "\r\n" || *line == "\n") return block;
  }
  return std::nullopt;
}

bool Stream::write(std::string_view bytes) {
  return send(bytes.size(),
              [&](std::size_t left) { return ::send(socket_.get(), &bytes[bytes.size() - left], left, MSG_NOSIGNAL); });
}

Flow Stream::copy_to(Stream& sink, std::uint64_t count) {
  const Flow at_the_end = count == kToTheEnd ? Flow::done : Flow::source_failed;
  while (count > 0) {
    const Input input = unread_.empty() ? fill() : Input::some;
    if (input == Input::ended) return at_the_end;
    if (input != Input::some) return input == Input::failed ? Flow::source_failed : Flow::sink_failed;
    const std::size_t size = std::min<std::uint64_t>(count, unread_.size());
    if (!sink.write({unread_.data(), size})) return Flow::sink_failed;
    unread_.erase(0, size);
    count -= size;
    if (size < kChunk) continue;
    if (const Flow flow = splice_while_busy(sink, count); flow != Flow::done) return flow;
  }
  return Flow::done;
}

Flow Stream::splice_while_busy(Stream& sink, std::uint64_t& count) {
  const Pipe pipe;
  std::uint64_t in_a_row = 0;
  while (pipe.in && count > 0) {
    // Waking up costs more than moving, so a long run is taken in batches, until one fails to fill in time.
    if (in_a_row >= kLongRun && !await_input(kPipeSize / 2, 1ms)) in_a_row = 0;
    if (in_a_row < kLongRun && !await_input(1, 200ms)) break;
    const ssize_t got = move_bytes(socket_, pipe.in, std::min<std::uint64_t>(count, kPipeSize));
    if (got < 0 && errno != EAGAIN) return Flow::source_failed;
    if (got <= 0) break;
    const auto size = static_cast<std::size_t>(got);
    if (!sink.send(size, [&](std::size_t left) { return move_bytes(pipe.out, sink.socket_, left); })) {
      return Flow::sink_failed;
    }
    count -= size;
    in_a_row += size;
  }
  return Flow::done;
}

bool Stream::await_input(int bytes, Clock::duration patience) const {
  pollfd readable{socket_.get(), POLLIN, 0};
  if (bytes > 1) set_option(socket_, SOL_SOCKET, SO_RCVLOWAT, bytes);
  const bool ready = stop_->await({&readable, 1}, Clock::now() + patience);
  if (bytes > 1) set_option(socket_, SOL_SOCKET, SO_RCVLOWAT, 1);
  return ready;
}

Flow Stream::discard() {
  for (;;) {
    unread_.clear();
    const Input input = fill();
    if (input == Input::abandoned) return Flow::sink_failed;
    if (input != Input::some) return input == Input::ended ? Flow::done : Flow::source_failed;
  }
}

void Stream::finish(std::string_view bytes) {
  write(bytes);
  ::shutdown(socket_.get(), SHUT_WR);
  deadline_ = Clock::now() + kParting;
  discard();
}

void Stream::abort() {
  // A reset throws away what is still queued, and that may be the server's last word.
  const auto limit = Clock::now() + kParting;
  pollfd hung_up{socket_.get(), 0, 0};
  for (int queued = 0; ::ioctl(socket_.get(), SIOCOUTQ, &queued) == 0 && queued > 0;) {
    if (stop_->await({&hung_up, 1}, Clock::now() + 5ms) || stop_->is_set() || Clock::now() > limit) break;
  }
  const linger at_once{1, 0};
  ::setsockopt(socket_.get(), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
}

void duplex(Stream& a, Stream& b, const std::function<Flow()>& a_to_b, const std::function<Flow()>& b_to_a) {
  a.other_side_ = b.socket_.get();
  b.other_side_ = a.socket_.get();
  a.deadline_ = b.deadline_ = kNever;
  std::atomic<int> running = 2;
  const auto run = [&](Stream& source, Stream& sink, const std::function<Flow()>& direction) {
    const Flow flow = direction();
    --running;
    if (flow == Flow::done) {
      ::shutdown(sink.socket_.get(), SHUT_WR);
    } else if (flow == Flow::source_failed) {
      ::shutdown(source.socket_.get(), SHUT_RDWR);
      sink.abort();
    } else {
      // The other direction may still have bytes for a peer that reads only when its own writes have gone through.
      source.other_side_ = -1;
      while (running > 0 && !source.stop_->is_set()) {
        source.deadline_ = Clock::now() + 10ms;
        if (source.discard() != Flow::sink_failed) break;
      }
    }
  };
  const std::jthread other([&] { run(a, b, a_to_b); });
  run(b, a, b_to_a);
}

void relay(Stream& a, Stream& b) {
  duplex(a, b, [&] { return a.copy_to(b); }, [&] { return b.copy_to(a); });
}

}  // namespace beneath::net
