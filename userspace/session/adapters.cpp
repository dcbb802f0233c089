#include "session/adapters.h"

#include "adapters/common/check_in.h"
#include "adapters/common/environment.h"
#include "base/error.h"
#include "base/text.h"
#include "emit/adapter_api.h"
#include "sources/gpus.h"

namespace weave::session {
namespace {

// A loader would ignore a wrong path silently.
bool offer(const char* adapter, const char* variable, bool is_list) {
  const std::string path = sources::plugin_path(fmt::format("libweave-{}.so", adapter));
  if (access(path.c_str(), R_OK) != 0) return false;
  const char* others = getenv(variable);
  std::string value = others != nullptr ? others : "";
  if (value.find(path) != std::string::npos) return true;
  if (!is_list && !value.empty()) {
    tell(fmt::format("warning: {} names another tool, so our {} adapter stays out", variable,
                     adapter));
    return true;
  }
  value += (value.empty() ? "" : ":") + path;
  return setenv(variable, value.c_str(), 1) == 0;
}

void offer_adapters() {
  if (!offer("opencl", "OPENCL_LAYERS", true))
    tell("warning: this build has no OpenCL adapter; run make with the OpenCL headers");
  if (!offer("rocm", adapters::kRocmToolsVariable, true) && sources::has_device_for("rocm"))
    tell("warning: this build has no ROCm adapter; run make where ROCm 7 is installed");
  if (!(offer("cuda", adapters::kCudaInjectionVariable, false) &&
        offer("cuda", "NVTX_INJECTION64_PATH", false)) &&
      sources::has_device_for("cuda"))
    tell(
        "warning: this build has no CUDA adapter; run make where the CUDA 13 toolkit is installed");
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

Adapters::Adapters(bool trace_hsa)
    : socket_(open_check_in_socket()), arrivals_before_(weave_arrivals()) {
  offer_adapters();
  if (trace_hsa) setenv(adapters::kHsaVariable, "1", 1);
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
