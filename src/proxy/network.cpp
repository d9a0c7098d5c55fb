#include "proxy/network.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <deque>
#include <list>
#include <mutex>
#include <system_error>
#include <thread>

#include "common/base/text.hpp"
#include "proxy/proxy.hpp"

namespace beneath {
namespace {

using namespace net;
using namespace std::chrono_literals;

constexpr std::size_t kDenialsKept = 256;
// What a command sent just before it ended may still be on its way through.
constexpr auto kLastBytes = 300ms;

// Each connection takes two descriptors, and the rest of the process must be left some.
std::size_t connection_limit() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  return std::clamp<std::size_t>(limit.rlim_cur / 4, 1, 512);
}

std::string environment_variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  return value != nullptr ? value : "";
}

// Threads inherit the mask, so none of ours ever takes a signal meant for the program, or dies of SIGPIPE.
class SignalsBlocked {
 public:
  SignalsBlocked() {
    sigset_t all;
    ::sigfillset(&all);
    ::pthread_sigmask(SIG_SETMASK, &all, &before_);
  }
  SignalsBlocked(SignalsBlocked&&) = delete;
  ~SignalsBlocked() { ::pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

}  // namespace

class Network::State {
 public:
  ~State() {
    closing_ = true;
    changed_.set();
  }

  Result<> start(NetworkEnds ends, Surroundings surroundings) {
    stop_ = TRY(Event::make());
    changed_ = TRY(Event::make());
    if (ends.proxy) TRY(add_proxy(ends, std::move(surroundings)));
    for (NetworkEnds::Forward& forward : ends.allow_port) {
      if (std::ranges::count(ends.publish, forward.port) > 0) {
        return fail(Code::invalid_arguments,
                    cat("port ", forward.port, " is given to both --allow-port and --publish"));
      }
      add_relay(std::move(forward.listener), forward.port, tcp_socket);
    }
    for (auto port = ends.publish.begin(); port != ends.publish.end(); ++port) {
      if (std::find(ends.publish.begin(), port, *port) != port) continue;
      auto listener = listen_on_loopback(*port);
      if (!listener) return fail_errno(cat("--publish ", *port, ": cannot listen"), listener.error().error_number);
      add_relay(std::move(*listener), *port, [this, make = ends.socket_inside](int family) {
        const std::lock_guard lock(socket_inside_mutex_);
        return make(family);
      });
    }
    for (const Service& service : services_) {
      if (::fcntl(service.listener.get(), F_SETFL, O_NONBLOCK) != 0) return fail_errno("a network listener");
      tune_for_loopback(service.listener);
    }
    try {
      const SignalsBlocked blocked;
      acceptor_ = std::jthread([this, limit = connection_limit()] { accept_until_closed(limit); });
    } catch (const std::system_error& error) {
      return fail_errno("cannot start the network's thread", error.code().value());
    }
    return {};
  }

  std::uint64_t denial_count() const {
    const std::lock_guard lock(denials_mutex_);
    return denial_count_;
  }

  std::vector<Denial> denials_since(std::uint64_t count) const {
    const std::lock_guard lock(denials_mutex_);
    const auto wanted = std::min<std::uint64_t>(denial_count_ - std::min(count, denial_count_), denials_.size());
    return {denials_.end() - static_cast<std::ptrdiff_t>(wanted), denials_.end()};
  }

 private:
  struct Service {
    Fd listener;
    std::function<void(Stream& client)> serve;
  };
  struct Connection {
    std::atomic<bool> ended = false;
    std::jthread thread;
  };

  Result<> add_proxy(NetworkEnds& ends, Surroundings surroundings) {
    if (!surroundings.variable) surroundings.variable = environment_variable;
    if (!surroundings.lookup) surroundings.lookup = system_lookup;
    Proxy proxy{
        {}, ends.proxy_token, Routes(surroundings.variable), std::move(surroundings.lookup), [this](Denial denial) {
          record(std::move(denial));
        }};
    for (const std::string& text : ends.allow_host) {
      proxy.grants.push_back(TRY(HostGrant::parse(text)));
      // Said now, because few clients show why a tunnel failed.
      TRY(proxy.routes.to(proxy.grants.back().endpoint, true));
    }
    services_.push_back(
        {std::move(ends.proxy), [this, proxy = std::move(proxy)](Stream& client) { proxy.serve(client, stop_); }});
    return {};
  }

  void add_relay(Fd listener, std::uint16_t port, SocketMaker make_socket) {
    services_.push_back({std::move(listener), [this, port, make = std::move(make_socket)](Stream& client) {
                           auto server = dial({kLoopback4, kLoopback6}, port, stop_, make);
                           server ? relay(client, *server) : client.abort();
                         }});
  }

  void record(Denial denial) {
    const std::lock_guard lock(denials_mutex_);
    ++denial_count_;
    denials_.push_back(std::move(denial));
    if (denials_.size() > kDenialsKept) denials_.pop_front();
  }

  void accept_until_closed(std::size_t limit) {
    std::list<Connection> connections;
    for (auto deadline = kNever; Clock::now() < deadline;) {
      const bool closing = closing_;
      if (closing) deadline = std::min(deadline, Clock::now() + kLastBytes);
      // At the limit, newcomers wait in the listeners' queues.
      std::vector<pollfd> fds{{changed_.fd(), POLLIN, 0}};
      if (connections.size() < limit) {
        for (const Service& service : services_) fds.push_back({service.listener.get(), POLLIN, 0});
      }
      if (!stop_.await(fds, closing && connections.empty() ? Clock::now() : deadline) && closing) break;
      changed_.clear();
      connections.remove_if([](const Connection& connection) { return connection.ended.load(); });
      for (std::size_t i = 1; i < fds.size(); ++i) {
        // Out of descriptors or threads: trying again at once would only spin.
        if (fds[i].revents != 0 && !accept_one(services_[i - 1], connections)) stop_.await({}, Clock::now() + 50ms);
      }
    }
    stop_.set();
  }

  bool accept_one(const Service& service, std::list<Connection>& connections) {
    Fd socket(::accept4(service.listener.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (!socket) return errno == EAGAIN || errno == ECONNABORTED;
    Connection& connection = connections.emplace_back();
    try {
      connection.thread = std::jthread([this, &service, &connection, socket = std::move(socket)]() mutable {
        serve(service, Stream(std::move(socket), stop_));
        connection.ended = true;
        changed_.set();
      });
    } catch (const std::system_error&) {
      connections.pop_back();
      return false;
    }
    return true;
  }

  static void serve(const Service& service, Stream client) {
    try {
      service.serve(client);
    } catch (const std::system_error&) {  // No thread was to be had.
      client.abort();
    }
  }

  Event stop_;
  Event changed_;  // A connection has ended, or `closing_` is set.
  std::atomic<bool> closing_ = false;
  std::vector<Service> services_;
  std::mutex socket_inside_mutex_;
  mutable std::mutex denials_mutex_;
  std::deque<Denial> denials_;
  std::uint64_t denial_count_ = 0;
  std::jthread acceptor_;  // Last, so that it is joined before the rest goes.
};

Network::Network(std::unique_ptr<State> state) : state_(std::move(state)) {}
Network::~Network() = default;

Result<std::unique_ptr<Network>> Network::start(NetworkEnds ends, Surroundings surroundings) {
  auto state = std::make_unique<State>();
  TRY(state->start(std::move(ends), std::move(surroundings)));
  return std::unique_ptr<Network>(new Network(std::move(state)));
}

std::uint64_t Network::denial_count() const { return state_->denial_count(); }
std::vector<Denial> Network::denials_since(std::uint64_t count) const { return state_->denials_since(count); }

}  // namespace beneath
