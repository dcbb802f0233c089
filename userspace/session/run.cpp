#include "session/run.h"

#include <sys/random.h>

#include <array>
#include <filesystem>

#include "adapters/common/check_in.h"
#include "base/error.h"
#include "base/text.h"
#include "emit/adapter_api.h"
#include "session/child.h"
#include "session/diagnose.h"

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
  std::array<std::byte, 8> random{};
  if (getrandom(random.data(), random.size(), GRND_INSECURE) < 0) random = {};
  const std::string name = fmt::format("perf-weave.{}.{}", getpid(), hex(random));
  const adapters::SocketAddress at = adapters::check_in_address(name);
  Fd fd(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!fd || bind(fd.get(), reinterpret_cast<const sockaddr*>(&at.address), at.length) != 0) {
    throw system_error("cannot open the socket on which adapters check in");
  }
  setenv(adapters::kCheckInVariable, name.c_str(), 1);
  return fd;
}

void receive_check_ins(const Fd& socket, CheckIns& all) {
  adapters::CheckIn message{};
  while (recv(socket.get(), &message, sizeof message, 0) == sizeof message) {
    ++all.count;
    all.listening |= message.listening;
    if (message.transport_error != 0) all.transport_error = message.transport_error;
  }
}

}  // namespace

int run(const std::vector<std::string>& command) {
  offer_opencl_adapter();
  const Fd socket = open_check_in_socket();
  const uint32_t arrivals_before = weave_arrivals();
  CheckIns check_ins;
  const Ending ending = run_child(
      command, {.watched = &socket, .on_readable = [&] { receive_check_ins(socket, check_ins); }});
  check_ins.listener_came_later = weave_arrivals() != arrivals_before;

  if (const auto problem = diagnose(check_ins, command[0]); problem && ending.started)
    tell("warning: " + *problem);
  return ending.status;
}

}  // namespace weave::session
