#include "session/relay.h"

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>

#include "base/error.h"
#include "emit/recorder_api.h"
#include "session/child.h"

namespace weave::session {
namespace {

constexpr size_t kBatch = 256;

// A message shorter than a record asks for an answer.
[[noreturn]] void relay(int channel, const std::string& transport) {
  prctl(PR_SET_NAME, "weave-counters");
  weave_use_transport(transport.c_str());
  static std::array<weave_source_record, kBatch> records;
  for (ssize_t got = 0; (got = TEMP_FAILURE_RETRY(read(channel, &records, sizeof records))) > 0;) {
    const auto count = static_cast<uint32_t>(static_cast<size_t>(got) / sizeof records[0]);
    if (count == 0) {
      send(channel, "!", 1, MSG_NOSIGNAL);
    } else {
      weave_emit(WEAVE_STREAM_SOURCE, records.data(), count);
    }
  }
  _exit(0);
}

}  // namespace

Relay::Relay(const std::string& transport) {
  pid_ = fork_with_channel(SOCK_SEQPACKET, channel_);
  if (pid_ == 0) relay(channel_.get(), transport);
}

Relay::~Relay() {
  shutdown(channel_.get(), SHUT_RDWR);
  TEMP_FAILURE_RETRY(waitpid(pid_, nullptr, 0));
}

void Relay::send(std::span<const weave_source_record> records) {
  const std::lock_guard lock(mutex_);
  while (!records.empty()) {
    const auto batch = records.first(std::min(kBatch, records.size()));
    TEMP_FAILURE_RETRY(::send(channel_.get(), batch.data(), batch.size_bytes(), MSG_NOSIGNAL));
    records = records.subspan(batch.size());
  }
}

void Relay::wait() {
  const std::lock_guard lock(mutex_);
  char answer = 0;
  if (::send(channel_.get(), "?", 1, MSG_NOSIGNAL) == 1)
    TEMP_FAILURE_RETRY(recv(channel_.get(), &answer, 1, 0));
}

}  // namespace weave::session
