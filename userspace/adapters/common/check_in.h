// How an adapter tells `perf weave run` that it was loaded.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace weave::adapters {

// Holds the name of an abstract datagram socket, which needs no file and no inherited descriptor.
inline constexpr const char* kCheckInVariable = "WEAVE_CHECK_IN";

struct CheckIn {
  int32_t transport_error;
  uint32_t listening;
};

struct SocketAddress {
  sockaddr_un address;
  socklen_t length;
};

inline SocketAddress check_in_address(std::string_view name) {
  SocketAddress result{};
  result.address.sun_family = AF_UNIX;
  const size_t length = name.copy(result.address.sun_path + 1, sizeof result.address.sun_path - 1);
  result.length = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + length);
  return result;
}

// Never blocks, and does nothing outside `perf weave run`.
void check_in();

}  // namespace weave::adapters
