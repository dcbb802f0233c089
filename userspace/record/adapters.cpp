#include "record/adapters.h"

#include <sys/socket.h>

#include <cstdlib>
#include <cstring>

#include "adapters/common/check_in.h"
#include "adapters/common/environment.h"
#include "base/error.h"
#include "base/text.h"
#include "counters/sources/plugins.h"
#include "emit/adapter_api.h"
#include "record/job_environment.h"
#include "record/opencl_loader.h"
#include "record/rocm_environment.h"

namespace weave::record {
namespace {

// A runtime would ignore a wrong path silently, so this returns "" if the build has no such
// adapter.
std::string find_adapter(const char* runtime) {
  const std::string path = sources::plugin_path(fmt::format("libweave-{}.so", runtime));
  return access(path.c_str(), R_OK) == 0 ? path : "";
}

void export_opencl_adapter() {
  const std::string path = find_adapter("opencl");
  if (path.empty()) {
    print_message("warning: this build has no OpenCL adapter; run make with the OpenCL headers");
    return;
  }
  try {
    append_to_list("OPENCL_LAYERS", path_for_list(path));
    if (const auto loader = find_opencl_loader(); loader && !loader->loads_layers)
      preload(sources::plugin_path("libweave-opencl-preload.so"));
  } catch (const Error& error) {
    print_message(fmt::format("warning: {}, so OpenCL is not traced", error.what()));
  }
}

void export_cuda_adapter() {
  const std::string path = find_adapter("cuda");
  if (path.empty()) {
    if (sources::has_device_for("cuda"))
      print_message("warning: this build has no CUDA adapter; run make with CUPTI's headers");
    return;
  }
  // Each of these has room for one tool.
  for (const char* variable : {adapters::kCudaInjectionVariable, "NVTX_INJECTION64_PATH"}) {
    const char* current = getenv(variable);
    if (current == nullptr || *current == '\0') {
      setenv(variable, path.c_str(), 1);
    } else if (current != path) {
      print_message(
          fmt::format("warning: {} names another tool, so our cuda adapter stays out", variable));
    }
  }
}

// Any process can write to the socket, so only so many texts are kept.
void add_text(const adapters::CheckIn& message, std::set<std::string>& texts) {
  constexpr size_t kMaxTexts = 256;
  if (texts.size() < kMaxTexts)
    texts.emplace(message.text, strnlen(message.text, sizeof message.text));
}

Fd bind_check_in_socket(const std::string& name) {
  const adapters::SocketAddress at = adapters::check_in_address(name);
  Fd fd(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!fd || bind(fd.get(), reinterpret_cast<const sockaddr*>(&at.address), at.length) != 0)
    throw system_error("cannot open the socket on which adapters check in");
  return fd;
}

}  // namespace

CheckInSocket::CheckInSocket()
    : name_(fmt::format("perf-weave.{}.{}", getpid(), random_hex(8))),
      socket_(bind_check_in_socket(name_)),
      arrivals_at_start_(weave_arrivals()) {}

const CheckIns& CheckInSocket::receive() {
  adapters::CheckIn message{};
  while (recv(socket_.get(), &message, sizeof message, 0) == sizeof message) {
    if (message.kind == adapters::CheckIn::kFailure) add_text(message, check_ins_.failures);
    if (message.kind == adapters::CheckIn::kGpuUse) add_text(message, check_ins_.gpus);
    ++check_ins_.count;
    check_ins_.listened_streams |= message.listening;
    if (message.transport_error != 0) check_ins_.transport_error = message.transport_error;
  }
  check_ins_.listener_came_later = weave_arrivals() != arrivals_at_start_;
  return check_ins_;
}

void export_adapters(const CheckInSocket& check_in, const config::AdapterSettings& settings) {
  setenv(adapters::kCheckInVariable, check_in.name().c_str(), 1);

  if (settings.opencl) export_opencl_adapter();
  if (settings.rocm) export_rocm_adapter();
  if (settings.cuda) export_cuda_adapter();

  if (settings.hsa) setenv(adapters::kHsaVariable, "1", 1);
  if (settings.all_calls) setenv(adapters::kAllCallsVariable, "1", 1);
}

}  // namespace weave::record
