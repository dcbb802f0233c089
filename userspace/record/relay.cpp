#include "record/relay.h"

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "emit/recorder_api.h"
#include "record/child.h"

namespace weave::record {
namespace {

constexpr size_t kMaxRecordsPerMessage = 256;

// Runs in the child. Each message is an array of records to emit. A message that is shorter than
// one record asks for a reply, which tells the parent that all earlier messages have been emitted.
[[noreturn]] void run_relay(int channel, const std::string& transport) {
  prctl(PR_SET_NAME, "weave-counters");
  weave_use_transport(transport.c_str());
  static std::array<weave_source_record, kMaxRecordsPerMessage> records;
  for (ssize_t size = 0;
       (size = TEMP_FAILURE_RETRY(read(channel, &records, sizeof records))) > 0;) {
    const auto count = static_cast<uint32_t>(static_cast<size_t>(size) / sizeof records[0]);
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
  if (pid_ == 0) run_relay(channel_.get(), transport);
}

Relay::~Relay() {
  // The command may hold a copy of our end until its exec, so closing it would not be enough.
  shutdown(channel_.get(), SHUT_RDWR);
  TEMP_FAILURE_RETRY(waitpid(pid_, nullptr, 0));
}

void Relay::send(std::span<const weave_source_record> records) {
  const std::lock_guard lock(mutex_);
  while (!records.empty()) {
    const auto batch = records.first(std::min(kMaxRecordsPerMessage, records.size()));
    TEMP_FAILURE_RETRY(::send(channel_.get(), batch.data(), batch.size_bytes(), MSG_NOSIGNAL));
    records = records.subspan(batch.size());
  }
}

void Relay::wait_until_emitted() {
  const std::lock_guard lock(mutex_);
  char reply = 0;
  if (::send(channel_.get(), "?", 1, MSG_NOSIGNAL) == 1)
    TEMP_FAILURE_RETRY(recv(channel_.get(), &reply, 1, 0));
}

}  // namespace weave::record
