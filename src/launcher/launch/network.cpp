#include "launcher/launch/network.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <system_error>

#include "common/base/file.hpp"
#include "common/base/path.hpp"
#include "common/base/text.hpp"
#include "common/net/grants.hpp"
#include "common/net/routes.hpp"
#include "common/net/sockets.hpp"
#include "launcher/launch/child.hpp"

namespace beneath {
namespace {

using net::Entrance;
using net::ProxyReport;
using EntranceKind = Entrance::Purpose::Kind;

constexpr std::size_t kDenialsKept = 256;
constexpr int kMostReportsAtOnce = 4096;
constexpr int kExitPatienceMs = 3000;
constexpr std::chrono::milliseconds kPauseAfterLoss{20};

bool is_readable(int fd, int patience_ms = 0) {
  pollfd ready{fd, POLLIN, 0};
  return TEMP_FAILURE_RETRY(::poll(&ready, 1, patience_ms)) > 0;
}

std::vector<std::string> own_variables(std::string_view names) {
  std::vector<std::string> found;
  for (const std::string_view name : split(names, ' ')) {
    if (const char* value = std::getenv(std::string(name).c_str())) found.push_back(cat(name, '=', value));
  }
  return found;
}

Result<std::string> find_proxy(const std::string& helper) {
  const std::string_view directory = parent_of(helper);
  // In an installation, and in the build tree.
  for (const char* name : {"beneath-proxy", "../src/proxy/beneath-proxy"}) {
    if (auto path = real_path(join_path(directory, name)); path && ::access(path->c_str(), X_OK) == 0) return path;
  }
  return fail(Code::sandbox_unavailable, cat("cannot find beneath-proxy; it belongs in ", directory));
}

// Said at the start, because few clients show why a tunnel failed.
Result<> check_routes(const net::ProxySetup& setup) {
  const net::Routes routes([&](const std::string& name) { return setup.variable(name); });
  for (const std::string& text : setup.allow_host) {
    const net::HostGrant grant = TRY(net::HostGrant::parse(text));
    TRY(routes.to(grant.endpoint, true));
  }
  return {};
}

// `descriptors` are in the order that Ready describes. Those that are no entrance stay in it.
Result<std::vector<Entrance>> gather_entrances(const Spec& spec, const Plan& plan, std::vector<Fd>& descriptors) {
  const std::size_t forwards = plan.network_namespace ? spec.allow_port.size() : 0;
  const bool proxies = !spec.allow_host.empty();
  const bool takes_calls = proxies && plan.broker;
  const bool publishes = plan.network_namespace && !spec.publish.empty();
  if (descriptors.size() < forwards + (proxies ? 1 : 0) + (takes_calls ? 2 : 0) + (publishes ? 1 : 0)) {
    return fail(Code::helper_failed, "sandbox-helper sent the wrong sockets");
  }
  std::vector<Entrance> entrances;
  auto next = std::make_move_iterator(descriptors.begin());
  if (proxies) entrances.push_back({{EntranceKind::http}, *next++});
  if (takes_calls) {
    entrances.push_back({{EntranceKind::direct_calls}, *next++});
    ++next;  // The callers' end. While we hold it, the helper's exit does not look like a call.
  }
  for (const std::uint16_t port : std::span(spec.allow_port).first(forwards)) {
    if (std::ranges::count(spec.publish, port) > 0) {
      return fail(Code::invalid_arguments, cat("port ", port, " is given to both --allow-port and --publish"));
    }
    entrances.push_back({{EntranceKind::allowed_port, port}, *next++});
  }
  const Fd socket_maker = publishes ? *next++ : Fd();
  while (next.base() != descriptors.end()) entrances.push_back({{EntranceKind::names}, *next++});
  for (auto port = spec.publish.begin(); publishes && port != spec.publish.end(); ++port) {
    if (std::find(spec.publish.begin(), port, *port) != port) continue;
    auto listener = net::listen_on_loopback(*port);
    if (!listener) return fail_errno(cat("--publish ", *port, ": cannot listen"), listener.error().error_number);
    Fd maker(::fcntl(socket_maker.get(), F_DUPFD_CLOEXEC, 0));
    if (!maker) return fail_errno("dup");
    entrances.push_back({{EntranceKind::published_port, *port}, std::move(*listener), Channel(std::move(maker))});
  }
  return entrances;
}

}  // namespace

// Dropping it kills it. It also dies with the thread that started it.
class Network::ProxyProcess {
 public:
  enum class State : std::uint8_t { starting, serving, retiring, ended };

  explicit ProxyProcess(Child started) : child(std::move(started)) {}
  ProxyProcess(ProxyProcess&&) = delete;
  ~ProxyProcess() {
    ::syscall(SYS_pidfd_send_signal, child.pidfd.get(), SIGKILL, nullptr, 0);
    siginfo_t ended{};
    TEMP_FAILURE_RETRY(::waitid(P_PIDFD, child.pidfd.get(), &ended, WEXITED));
  }

  Child child;
  State state = State::starting;
};

Network::Network() = default;

Result<std::unique_ptr<Network>> Network::start(const Spec& spec, const Ready& ready, std::vector<Fd> descriptors,
                                                const std::string& helper) {
  std::unique_ptr<Network> network(new Network);
  network->entrances_ = TRY(gather_entrances(spec, ready.plan, descriptors));
  network->kept_open_ = std::move(descriptors);
  if (network->entrances_.empty()) return network;
  network->program_ = TRY(find_proxy(helper));
  network->setup_ = {spec.allow_host, ready.proxy_token, own_variables(net::kRouteVariables),
                     ready.host.no_seccomp.empty(), static_cast<std::uint32_t>(network->entrances_.size())};
  TRY(check_routes(network->setup_));
  network->environment_ = own_variables("LOCALDOMAIN RES_OPTIONS");
  network->wake_.reset(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  if (!network->wake_) return fail_errno("eventfd");

  // The thread inherits the mask, so it never takes a signal that is meant for the program.
  sigset_t all;
  sigset_t before;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, &before);
  int cause = 0;
  try {
    network->watcher_ = std::thread(&Network::watch, network.get());
  } catch (const std::system_error& error) {
    cause = error.code().value();
  }
  ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (cause != 0) return fail_errno("cannot start the network's thread", cause);
  return network;
}

Network::~Network() {
  if (!watcher_.joinable()) return;
  closing_ = true;
  ::eventfd_write(wake_.get(), 1);
  watcher_.join();
}

std::uint64_t Network::denial_count() {
  const std::lock_guard lock(mutex_);
  read_reports();
  return denial_count_;
}

std::vector<Denial> Network::denials_since(std::uint64_t count) {
  const std::lock_guard lock(mutex_);
  read_reports();
  const auto wanted = std::min<std::uint64_t>(denial_count_ - std::min(count, denial_count_), denials_.size());
  return {denials_.end() - static_cast<std::ptrdiff_t>(wanted), denials_.end()};
}

void Network::watch() {
  std::unique_lock lock(mutex_);
  // One more round after the close, for what the command sent just before it ended.
  for (bool last_round = false; !last_round;) {
    std::vector<pollfd> fds{{wake_.get(), POLLIN, 0}};
    for (const ProxyProcess& proxy : proxies_) fds.push_back({proxy.child.control.fd(), POLLIN, 0});
    const std::size_t first_entrance = fds.size();
    if (!has_proxy()) {
      for (const Entrance& entrance : entrances_) fds.push_back({entrance.socket.get(), POLLIN, 0});
    }
    last_round = closing_;
    lock.unlock();
    ::poll(fds.data(), fds.size(), last_round ? 0 : -1);
    eventfd_t count = 0;
    ::eventfd_read(wake_.get(), &count);
    lock.lock();
    read_reports();
    if (proxies_.remove_if([](const auto& proxy) { return proxy.state == ProxyProcess::State::ended; }) > 0) {
      std::this_thread::sleep_for(kPauseAfterLoss);
    }
    const auto entrances = std::span(fds).subspan(first_entrance);
    if (std::ranges::any_of(entrances, [](const pollfd& fd) { return fd.revents != 0; })) start_proxy();
  }
  for (const ProxyProcess& proxy : proxies_) ::shutdown(proxy.child.control.fd(), SHUT_WR);
  for (const ProxyProcess& proxy : proxies_) is_readable(proxy.child.pidfd.get(), kExitPatienceMs);
  proxies_.clear();
}

bool Network::has_proxy() const { return !proxies_.empty() && proxies_.back().state <= ProxyProcess::State::serving; }

void Network::start_proxy() {
  auto child = open_at(AT_FDCWD, "/dev/null", O_RDWR).and_then([&](const Fd& null) {
    return start_child(program_, {null.get(), null.get(), null.get()}, environment_);
  });
  if (!child) {
    turn_away(child.error().message);
    return std::this_thread::sleep_for(kPauseAfterLoss);
  }
  const Channel& control = proxies_.emplace_back(std::move(*child)).child.control;
  // If it has failed, its report says why.
  (void)control.send(setup_);
  for (const Entrance& entrance : entrances_) {
    const std::array descriptors{entrance.socket.get(), entrance.socket_maker.fd()};
    (void)control.send(entrance.purpose, std::span(descriptors).first(entrance.socket_maker ? 2 : 1));
  }
  // From here on it reads a command's bytes, so half a report must not be able to hold us up.
  ::fcntl(control.fd(), F_SETFL, O_NONBLOCK);
}

void Network::read_reports() {
  using State = ProxyProcess::State;
  for (ProxyProcess& proxy : proxies_) {
    const Channel& control = proxy.child.control;
    for (int count = 0; count < kMostReportsAtOnce && proxy.state != State::ended && is_readable(control.fd());
         ++count) {
      auto report = control.receive<ProxyReport>();
      if (report && report->kind == ProxyReport::Kind::denial) {
        record(std::move(report->denial));
        continue;
      }
      if (report && report->kind != ProxyReport::Kind::failed) {
        proxy.state = report->kind == ProxyReport::Kind::serving ? State::serving : State::retiring;
      } else if (std::exchange(proxy.state, State::ended) == State::starting) {
        turn_away(report ? report->denial.rule : "it ended at once");
      }
      ::eventfd_write(wake_.get(), 1);
    }
  }
}

// Those who wait for a proxy that cannot start are told at once, by a reset.
void Network::turn_away(const std::string& reason) {
  record({Denial::Kind::process, "start the network's", "beneath-proxy", reason});
  for (const Entrance& entrance : entrances_) {
    if (!is_readable(entrance.socket.get())) continue;
    const linger at_once{1, 0};
    const Fd caller(::accept4(entrance.socket.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (caller) ::setsockopt(caller.get(), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
    // A query or a call is dropped.
    std::uint32_t start = 0;
    if (!caller) ::recv(entrance.socket.get(), &start, sizeof start, MSG_DONTWAIT);
  }
}

void Network::record(Denial denial) {
  ++denial_count_;
  denials_.push_back(std::move(denial));
  if (denials_.size() > kDenialsKept) denials_.pop_front();
}

}  // namespace beneath
