#include "adapters/common/span.h"

#include <pthread.h>
#include <unistd.h>

#include "adapters/common/check_in.h"
#include "adapters/common/stack_ids.h"
#include "base/old_glibc.h"

namespace weave::adapters {
namespace {

// A call that takes this long can leave a device idle, so we want to know who made it.
constexpr uint64_t kSlowCallNs = 200'000;

// gettid() is a system call, so each thread caches its id. A forked child has to ask again.
thread_local uint32_t thread_id = 0;
[[maybe_unused]] const int kForgetOnFork = pthread_atfork(nullptr, nullptr, [] { thread_id = 0; });

}  // namespace

Span::Span(uint32_t kind, uint32_t operation, const char* name, uint64_t correlation,
           uint32_t flags) {
  if (thread_id == 0) thread_id = static_cast<uint32_t>(gettid());
  record_.kind = kind;
  record_.operation = operation;
  record_.correlation_id = correlation;
  record_.thread_id = thread_id;
  record_.flags = flags;
  set_text(record_.operation_name, name);
  record_.start_ts = now_ns();
}

const weave_api_record& Span::end() {
  if (record_.end_ts == 0) record_.end_ts = now_ns();
  if (record_.end_ts - record_.start_ts >= kSlowCallNs) record_.flags |= WEAVE_API_STACK;
  return record_;
}

void Span::emit(weave_stream stream) {
  end();
  // A recorder may attach long after the adapter has checked in, which `run` should hear of.
  [[maybe_unused]] static const bool has_checked_in_again = (check_in(), true);
  if ((record_.flags & WEAVE_API_STACK) != 0 && listening(WEAVE_STREAM_STACK))
    record_.flags |= current_stack_id(record_.end_ts) << WEAVE_API_STACK_ID_SHIFT;
  weave_emit(stream, &record_, 1);
}

}  // namespace weave::adapters
