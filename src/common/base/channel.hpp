#pragma once

#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "common/base/error.hpp"
#include "common/base/fd.hpp"
#include "common/base/wire.hpp"

namespace beneath {

// Whole messages, with descriptors attached, over a unix stream socket. One sender and one receiver at a time.
// Every failure, the peer's closing included, is `helper_failed`, and leaves the channel useless.
class Channel {
 public:
  static constexpr std::size_t kMaxMessage = 32 << 20;
  static constexpr std::size_t kMaxDescriptors = 128;

  Channel() = default;
  explicit Channel(Fd socket) : socket_(std::move(socket)) {}
  static Result<std::pair<Channel, Channel>> make_pair();

  int fd() const { return socket_.get(); }
  explicit operator bool() const { return static_cast<bool>(socket_); }

  Result<> send_bytes(std::string_view bytes, std::span<const int> descriptors = {}) const;
  // Descriptors that arrive are closed unless `descriptors` takes them.
  Result<std::string> receive_bytes(std::vector<Fd>* descriptors = nullptr) const;

  template <class T>
  Result<> send(const T& message, std::span<const int> descriptors = {}) const {
    return send_bytes(wire::encode(message), descriptors);
  }
  template <class T>
  Result<T> receive(std::vector<Fd>* descriptors = nullptr) const {
    auto message = wire::decode<T>(TRY(receive_bytes(descriptors)));
    if (!message) return fail(Code::helper_failed, "a malformed message arrived");
    return std::move(*message);
  }

 private:
  Fd socket_;
};

}  // namespace beneath
