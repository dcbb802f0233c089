// Datagrams that carry a descriptor.
#pragma once

#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <cstring>

namespace weave::emit {

struct Datagram {
  uint32_t word = 0;
  int fd = -1;
  pid_t sender = 0;  // Filled in by the kernel, for a socket with SO_PASSCRED.
};

// These return 0 or an errno.
inline int send_datagram(int socket, Datagram datagram, int flags = 0) {
  iovec data = {&datagram.word, sizeof datagram.word};
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {};
  msghdr message{};
  message.msg_iov = &data;
  message.msg_iovlen = 1;
  if (datagram.fd >= 0) {
    message.msg_control = control;
    message.msg_controllen = sizeof control;
    auto* header = reinterpret_cast<cmsghdr*>(control);
    header->cmsg_len = CMSG_LEN(sizeof(int));
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(header), &datagram.fd, sizeof(int));
  }
  return TEMP_FAILURE_RETRY(sendmsg(socket, &message, flags | MSG_NOSIGNAL)) < 0 ? errno : 0;
}

inline int receive_datagram(int socket, Datagram& datagram) {
  datagram = {};
  iovec data = {&datagram.word, sizeof datagram.word};
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int)) + CMSG_SPACE(sizeof(ucred))] = {};
  msghdr message{};
  message.msg_iov = &data;
  message.msg_iovlen = 1;
  message.msg_control = control;
  message.msg_controllen = sizeof control;
  const ssize_t got = TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_CMSG_CLOEXEC));
  if (got < 0) return errno;
  for (cmsghdr* h = CMSG_FIRSTHDR(&message); h != nullptr; h = CMSG_NXTHDR(&message, h)) {
    if (h->cmsg_type == SCM_CREDENTIALS) memcpy(&datagram.sender, CMSG_DATA(h), sizeof(pid_t));
    if (h->cmsg_type != SCM_RIGHTS) continue;
    for (size_t at = 0; CMSG_LEN(at + sizeof(int)) <= h->cmsg_len; at += sizeof(int)) {
      if (datagram.fd >= 0) close(datagram.fd);
      memcpy(&datagram.fd, CMSG_DATA(h) + at, sizeof(int));
    }
  }
  if (got == sizeof datagram.word) return 0;
  if (datagram.fd >= 0) close(datagram.fd);
  datagram.fd = -1;
  return ENOTCONN;
}

}  // namespace weave::emit
