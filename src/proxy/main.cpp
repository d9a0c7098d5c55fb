#include <sys/socket.h>

#include <mutex>

#include "common/base/file.hpp"
#include "common/plan/protocol.hpp"
#include "proxy/confine.hpp"
#include "proxy/services.hpp"

namespace beneath::net {
namespace {

Result<Entrance> receive_entrance(const Channel& control) {
  std::vector<Fd> descriptors;
  const auto purpose = TRY(control.receive<Entrance::Purpose>(&descriptors));
  descriptors.resize(2);
  return Entrance{purpose, std::move(descriptors[0]), Channel(std::move(descriptors[1]))};
}

Result<> serve(const Channel& control) {
  const auto setup = TRY(control.receive<ProxySetup>());
  std::vector<Entrance> entrances;
  while (entrances.size() < setup.entrances) entrances.push_back(TRY(receive_entrance(control)));
  const std::string identity = lookup_files_identity();
  TRY(confine_proxy(setup.host_has_seccomp));

  std::mutex mutex;
  const auto report = [&](ProxyReport::Kind kind, Denial denial = {}) {
    const std::lock_guard lock(mutex);
    (void)control.send(ProxyReport{kind, std::move(denial)});
  };
  const auto retires = [&] {
    if (lookup_files_identity() == identity) return false;
    report(ProxyReport::Kind::retiring);
    return true;
  };
  const auto on_denial = [&](Denial denial) { report(ProxyReport::Kind::denial, std::move(denial)); };
  const auto services = TRY(Services::make(setup, std::move(entrances), {system_lookup, on_denial, retires}));
  report(ProxyReport::Kind::serving);
  services->run_until_readable(control.fd());
  return {};
}

}  // namespace
}  // namespace beneath::net

int main(int argc, char** /*argv*/) {
  using namespace beneath;
  int type = 0;
  socklen_t size = sizeof type;
  if (argc != 1 || ::getsockopt(kControlFd, SOL_SOCKET, SO_TYPE, &type, &size) != 0) {
    (void)write_all(STDERR_FILENO, "beneath-proxy is started by Beneath, not by hand; see beneath --help\n");
    return 2;
  }
  ::close_range(kControlFd + 1, ~0U, 0);
  const Channel control{Fd(kControlFd)};
  const auto served = net::serve(control);
  if (!served) (void)control.send(net::ProxyReport{net::ProxyReport::Kind::failed, {.rule = served.error().message}});
  // A lookup may still be under way on another thread.
  ::_exit(served ? 0 : 125);
}
