#include "record/session_socket.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <cstdio>
#include <cstdlib>
#include <ctime>

#include "base/error.h"
#include "base/text.h"
#include "emit/passing.h"
#include "emit/recorder_api.h"

namespace weave::record {
namespace {

constexpr std::string_view kFolderPrefix = "perf-weave-run.";
constexpr time_t kSecondsToLock = 10;

// Returns a closed descriptor if another run holds the lock.
Fd lock_folder(const std::string& path) {
  Fd fd(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  return fd && flock(fd.get(), LOCK_EX | LOCK_NB) == 0 ? std::move(fd) : Fd();
}

// A run holds a lock on its folder, so one of our own that we can lock was left by a killed run.
void remove_abandoned_folders(const std::string& parent) {
  for (const std::string& name : list_folder(parent)) {
    const std::string path = fmt::format("{}/{}", parent, name);
    struct stat status {};
    if (!name.starts_with(kFolderPrefix) || lstat(path.c_str(), &status) != 0 ||
        status.st_uid != geteuid())
      continue;
    // A run makes its folder, locks it, and only then lets others enter it. So a new folder that is
    // still private may belong to a run that is about to lock it.
    if ((status.st_mode & S_IXOTH) == 0 && time(nullptr) - status.st_mtime < kSecondsToLock)
      continue;
    const Fd lock = lock_folder(path);
    if (!lock) continue;
    for (const std::string& file : list_folder(path)) unlinkat(lock.get(), file.c_str(), 0);
    rmdir(path.c_str());
  }
}

}  // namespace

void SessionSocket::make_folder() {
  // $TMPDIR comes last, because the command's user may not be able to enter root's.
  for (const char* parent : {"/tmp", "/dev/shm", static_cast<const char*>(getenv("TMPDIR"))}) {
    if (parent == nullptr || folder_lock_) break;
    remove_abandoned_folders(parent);
    folder_ = fmt::format("{}/{}XXXXXX", parent, kFolderPrefix);
    if (mkdtemp(folder_.data()) != nullptr) folder_lock_ = lock_folder(folder_);
  }
  if (!folder_lock_) throw system_error("cannot make a folder in /tmp");
}

SessionSocket::SessionSocket() {
  make_folder();
  // /proc/net/unix shows everyone the name to which a socket was bound. So we bind it to a fixed
  // name, and then rename it to the secret one.
  sockaddr_un address{};
  address.sun_family = AF_UNIX;
  (folder_ + "/new").copy(address.sun_path, sizeof address.sun_path - 1);
  path_ = folder_ + "/" + random_hex(12);
  socket_ = Fd(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!socket_ ||
      bind(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      listen(socket_.get(), SOMAXCONN) != 0 || rename(address.sun_path, path_.c_str()) != 0 ||
      chmod(path_.c_str(), 0666) != 0 || chmod(folder_.c_str(), 0711) != 0) {
    throw system_error("cannot make a socket in " + folder_);
  }
}

SessionSocket::~SessionSocket() {
  unlink(path_.c_str());
  rmdir(folder_.c_str());
  // Processes that we forked may still hold the socket, so closing it would not be enough to make
  // later requests fail.
  shutdown(socket_.get(), SHUT_RDWR);
}

std::vector<int> SessionSocket::descriptors() const {
  std::vector<int> descriptors = {socket_.get()};
  for (const Fd& connection : connections_) descriptors.push_back(connection.get());
  return descriptors;
}

void SessionSocket::serve(const Handlers& handlers) {
  // A flood of requests must not keep us from our other work, nor use up our descriptors.
  constexpr size_t kMaxConnections = 256;
  for (size_t taken = 0; taken < kMaxConnections; ++taken) {
    Fd connection(accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (!connection) break;
    if (connections_.size() == kMaxConnections) connections_.erase(connections_.begin());
    connections_.push_back(std::move(connection));
  }
  std::erase_if(connections_,
                [&](const Fd& connection) { return serve_connection(connection, handlers); });
}

bool SessionSocket::serve_connection(const Fd& connection, const Handlers& handlers) {
  using emit::Request;
  emit::Datagram request;
  if (const int error = receive_datagram(connection.get(), request)) return error != EAGAIN;
  Fd passed(request.fd);
  const auto kind = static_cast<Request>(request.word);
  if (kind == Request::kRing) {
    ucred sender{};
    socklen_t size = sizeof sender;
    if (getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &sender, &size) == 0)
      handlers.on_ring(static_cast<uint32_t>(sender.pid), std::move(passed));
    return true;
  }
  emit::Datagram answer;
  if (kind == Request::kDescriptor) {
    answer.fd = weave_transport_descriptor();
  } else if (kind == Request::kStart || kind == Request::kStop) {
    answer.word = static_cast<uint32_t>(handlers.on_set_recording(kind == Request::kStart));
  } else if (kind == Request::kDump) {
    answer.word = static_cast<uint32_t>(handlers.on_dump());
  } else {
    answer.word = EINVAL;
  }
  send_datagram(connection.get(), answer, MSG_DONTWAIT);
  return true;
}

}  // namespace weave::record
