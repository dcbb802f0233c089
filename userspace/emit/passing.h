// Sends and receives the datagrams in which libweave and the recorder pass descriptors to each
// other.
#pragma once

#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <cstring>

namespace weave::emit {

struct Datagram {
  uint32_t word = 0;  // A Request on the way to the recorder, and an errno on the way back.
  int fd = -1;
};

// Returns 0 or an errno.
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

// Takes the descriptor from a message's ancillary data. If the peer sent several
// descriptors, this keeps the last and closes the others, so that none leaks.
inline void read_ancillary_data(msghdr& message, Datagram& datagram) {
  for (cmsghdr* header = CMSG_FIRSTHDR(&message); header != nullptr;
       header = CMSG_NXTHDR(&message, header)) {
    if (header->cmsg_type != SCM_RIGHTS) continue;
    for (size_t offset = 0; CMSG_LEN(offset + sizeof(int)) <= header->cmsg_len;
         offset += sizeof(int)) {
      if (datagram.fd >= 0) close(datagram.fd);
      memcpy(&datagram.fd, CMSG_DATA(header) + offset, sizeof(int));
    }
  }
}

// Returns 0 or an errno, which is ENOTCONN if the peer has gone or sent too little.
inline int receive_datagram(int socket, Datagram& datagram) {
  datagram = {};
  iovec data = {&datagram.word, sizeof datagram.word};
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {};
  msghdr message{};
  message.msg_iov = &data;
  message.msg_iovlen = 1;
  message.msg_control = control;
  message.msg_controllen = sizeof control;
  const ssize_t size = TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_CMSG_CLOEXEC));
  if (size < 0) return errno;
  read_ancillary_data(message, datagram);
  if (size == sizeof datagram.word) return 0;
  if (datagram.fd >= 0) close(datagram.fd);
  datagram.fd = -1;
  return ENOTCONN;
}

}  // namespace weave::emit
