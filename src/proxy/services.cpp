#include "proxy/services.hpp"

#include <sys/resource.h>
#include <sys/socket.h>

#include <algorithm>
#include <atomic>
#include <system_error>
#include <thread>

#include "common/net/name_files.hpp"
#include "common/net/switchboard.hpp"
#include "proxy/direct.hpp"

namespace beneath::net {
namespace {

using namespace std::chrono_literals;
using EntranceKind = Entrance::Purpose::Kind;

// What a command sent just before it ended may still be on its way through.
constexpr auto kLastBytes = 300ms;

// Each connection takes two descriptors, and more while it is being made.
std::size_t connection_limit() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  return std::clamp<std::size_t>(limit.rlim_cur / 4, 1, 512);
}

Result<Fd> socket_inside(const Channel& socket_maker, int family) {
  const Channel call = TRY(place_call(socket_maker, wire::encode(std::int32_t{family})));
  std::vector<Fd> made;
  TRY(call.receive_bytes(&made));
  if (made.size() != 1) return fail(Code::helper_failed, "the sandbox could not make a socket");
  return std::move(made[0]);
}

}  // namespace

struct Services::Worker {
  std::atomic<bool> ended = false;
  std::jthread thread;
};

Services::Services(Proxy proxy, std::vector<Entrance> entrances, std::function<bool()> retires)
    : proxy_(std::move(proxy)),
      names_(proxy_, ResolverConfig::of_this_machine().search),
      entrances_(std::move(entrances)),
      retires_(std::move(retires)),
      limit_(connection_limit()) {}

Result<std::unique_ptr<Services>> Services::make(const ProxySetup& setup, std::vector<Entrance> entrances,
                                                 Surroundings surroundings) {
  Proxy proxy{{},
              setup.token,
              Routes([&](const std::string& name) { return setup.variable(name); }),
              std::move(surroundings.lookup),
              std::move(surroundings.on_denial)};
  for (const std::string& text : setup.allow_host) proxy.grants.push_back(TRY(HostGrant::parse(text)));
  std::unique_ptr<Services> services(
      new Services(std::move(proxy), std::move(entrances), std::move(surroundings.retires)));
  services->stop_ = TRY(Event::make());
  services->worker_ended_ = TRY(Event::make());
  return services;
}

void Services::run_until_readable(int closing) {
  constexpr std::size_t kFirstEntrance = 2;
  std::list<Worker> workers;
  bool retired = false;
  for (auto deadline = kNever; Clock::now() < deadline && !(retired && workers.empty());) {
    const bool closed = deadline != kNever;
    std::vector<pollfd> fds{{closed ? -1 : closing, POLLIN, 0}, {worker_ended_.fd(), POLLIN, 0}};
    // At the limit, newcomers wait in the entrances' queues.
    if (workers.size() < limit_ && !retired) {
      for (const Entrance& entrance : entrances_) fds.push_back({entrance.socket.get(), POLLIN, 0});
    }
    if (!stop_.await(fds, closed && workers.empty() ? Clock::now() : deadline) && closed) break;
    if (fds[0].revents != 0) deadline = Clock::now() + kLastBytes;
    worker_ended_.clear();
    workers.remove_if([](const Worker& worker) { return worker.ended.load(); });
    for (std::size_t i = kFirstEntrance; i < fds.size() && !retired; ++i) {
      if (fds[i].revents == 0) continue;
      retired = deadline == kNever && retires_();
      // Out of descriptors or threads: trying again at once would only spin.
      if (!retired && !start(entrances_[i - kFirstEntrance], workers)) stop_.await({}, Clock::now() + 50ms);
    }
  }
  stop_.set();
}

// An empty task if there was nothing after all.
Result<Services::Task> Services::take_from(const Entrance& entrance) {
  if (entrance.purpose.kind == EntranceKind::names) return take_query(entrance.socket);
  if (entrance.purpose.kind == EntranceKind::direct_calls) {
    const auto line = std::make_shared<Channel>(TRY(pick_up(entrance.socket)));
    return [this, line] { serve_direct_call(std::move(*line), proxy_, names_, stop_); };
  }
  auto socket = std::make_shared<Fd>(::accept4(entrance.socket.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  if (!*socket) return errno == EAGAIN || errno == ECONNABORTED ? Result<Task>() : fail_errno("accept");
  return [this, &entrance, socket] { serve_connection(entrance, Stream(std::move(*socket), stop_)); };
}

Services::Task Services::take_query(const Fd& socket) {
  std::string query(kLongestQuery, '\0');
  SocketAddress from{.v6 = {}};
  socklen_t from_size = sizeof from;
  const ssize_t size = ::recvfrom(socket.get(), query.data(), query.size(), MSG_DONTWAIT, &from.any, &from_size);
  if (size <= 0) return {};
  query.resize(static_cast<std::size_t>(size));
  return [this, &socket, query, from, from_size] {
    const std::string answer = names_.answer(query, stop_);
    if (!answer.empty()) ::sendto(socket.get(), answer.data(), answer.size(), MSG_DONTWAIT, &from.any, from_size);
  };
}

bool Services::start(const Entrance& entrance, std::list<Worker>& workers) {
  auto task = take_from(entrance);
  if (!task || !*task) return task.has_value();
  Worker& worker = workers.emplace_back();
  try {
    worker.thread = std::jthread([this, &worker, task = std::move(*task)] {
      try {
        task();
      } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): for want of a thread, its sockets close.
      }
      worker.ended = true;
      worker_ended_.set();
    });
  } catch (const std::system_error&) {
    workers.pop_back();
    return false;
  }
  return true;
}

void Services::serve_connection(const Entrance& entrance, Stream client) const {
  try {
    if (entrance.purpose.kind == EntranceKind::http) return proxy_.serve(client, stop_);
    auto server = dial({kLoopback4, kLoopback6}, entrance.purpose.port, stop_, [&](int family) {
      return entrance.socket_maker ? socket_inside(entrance.socket_maker, family) : tcp_socket(family);
    });
    server ? relay(client, *server) : client.abort();
  } catch (const std::system_error&) {  // No thread was to be had.
    client.abort();
  }
}

}  // namespace beneath::net
