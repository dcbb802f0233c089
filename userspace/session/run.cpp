#include "session/run.h"

#include <poll.h>
#include <spawn.h>
#include <sys/random.h>
#include <sys/wait.h>

#include <array>
#include <filesystem>

#include "adapters/common/check_in.h"
#include "base/text.h"
#include "emit/adapter_api.h"
#include "session/diagnose.h"
#include "session/signals.h"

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

// Returns 0 or an errno.
int spawn(const std::vector<std::string>& command, const sigset_t& mask, pid_t& child) {
  std::vector<char*> argv;
  argv.reserve(command.size() + 1);
  for (const std::string& word : command) argv.push_back(const_cast<char*>(word.c_str()));
  argv.push_back(nullptr);

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &mask);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  const int error = posix_spawnp(&child, argv[0], nullptr, &attributes, argv.data(), environ);
  posix_spawnattr_destroy(&attributes);
  return error;
}

void forward_signals(const Signals& signals, pid_t child) {
  signalfd_siginfo info{};
  while (read(signals.fd.get(), &info, sizeof info) == sizeof info) {
    // The terminal's signals have reached the child already.
    if (info.ssi_signo != SIGCHLD && info.ssi_code != SI_KERNEL) {
      kill(child, static_cast<int>(info.ssi_signo));
    }
  }
}

}  // namespace

int run(const std::vector<std::string>& command) {
  offer_opencl_adapter();
  const Fd socket = open_check_in_socket();
  signal(SIGCHLD, SIG_DFL);  // If it came ignored, the child's status would be thrown away.
  const Signals signals({SIGCHLD, SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2});

  const uint32_t arrivals_before = weave_arrivals();
  pid_t child = 0;
  if (const int error = spawn(command, signals.mask_before, child)) {
    tell(fmt::format("cannot run {}: {}", command[0], strerror(error)));
    return error == ENOENT ? 127 : 126;
  }

  CheckIns check_ins;
  int status = 0;
  for (pid_t ended = 0; ended == 0;) {
    std::array<pollfd, 2> fds = {{{signals.fd.get(), POLLIN, 0}, {socket.get(), POLLIN, 0}}};
    poll(fds.data(), fds.size(), -1);
    forward_signals(signals, child);
    ended = waitpid(child, &status, WNOHANG);
    receive_check_ins(socket, check_ins);
  }
  check_ins.listener_came_later = weave_arrivals() != arrivals_before;

  if (const auto problem = diagnose(check_ins, command[0])) tell("warning: " + *problem);
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

}  // namespace weave::session
