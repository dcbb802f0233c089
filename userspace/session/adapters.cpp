#include "session/adapters.h"

#include <filesystem>

#include "adapters/common/check_in.h"
#include "base/error.h"
#include "base/text.h"
#include "emit/adapter_api.h"

namespace weave::session {
namespace {

// Adapters lie at the same place beside the program, built or installed.
void offer_opencl_adapter() {
  const auto prefix = std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path();
  const std::string layer = prefix / "lib/perf-weave/libweave-opencl.so";
  // The loader would ignore a wrong path silently.
  if (access(layer.c_str(), R_OK) != 0) {
    tell(fmt::format("warning: the OpenCL adapter {} is missing; build with the OpenCL headers",
                     layer));
    return;
  }
  const char* others = getenv("OPENCL_LAYERS");
  std::string layers = others != nullptr ? others : "";
  if (layers.find(layer) == std::string::npos) layers += (layers.empty() ? "" : ":") + layer;
  setenv("OPENCL_LAYERS", layers.c_str(), 1);
}

Fd open_check_in_socket() {
  const std::string name = fmt::format("perf-weave.{}.{}", getpid(), random_hex(8));
  const adapters::SocketAddress at = adapters::check_in_address(name);
  Fd fd(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!fd || bind(fd.get(), reinterpret_cast<const sockaddr*>(&at.address), at.length) != 0) {
    throw system_error("cannot open the socket on which adapters check in");
  }
  setenv(adapters::kCheckInVariable, name.c_str(), 1);
  return fd;
}

}  // namespace

Adapters::Adapters() : socket_(open_check_in_socket()), arrivals_before_(weave_arrivals()) {
  offer_opencl_adapter();
}

const CheckIns& Adapters::receive_check_ins() {
  adapters::CheckIn message{};
  while (recv(socket_.get(), &message, sizeof message, 0) == sizeof message) {
    ++check_ins_.count;
    check_ins_.listening |= message.listening;
    if (message.transport_error != 0) check_ins_.transport_error = message.transport_error;
  }
  check_ins_.listener_came_later = weave_arrivals() != arrivals_before_;
  return check_ins_;
}

}  // namespace weave::session
