#include "adapters/rocm/process.h"

#include <pthread.h>

#include <chrono>

#include "adapters/common/give_up.h"

namespace weave::rocm {
namespace {

constexpr auto kListenerInterval = std::chrono::milliseconds(50);

std::atomic<Process*> of_this_process = nullptr;

// The parent's state is abandoned: its locks may be held, and its records are the parent's to send.
void forget_parent() {
  of_this_process = nullptr;
  tool().counters.forget_use();
}

void flush_before_pause() {
  adapters::guarded("ROCm", [] {
    if (Process* process = of_this_process) process->sender.flush(/*last=*/true);
  });
}

}  // namespace

Tool& tool() {
  static Tool* const instance = [] {
    Tool* made = new Tool;
    pthread_atfork(nullptr, nullptr, forget_parent);
    weave_on_flush(flush_before_pause);
    return made;
  }();
  return *instance;
}

Process::Process() {
  for (const Agent& gpu : tool().gpus) sender.describe(gpu.record);
}

// This takes no lock, since a fork could leave one held. If two threads race, one's object is
// unused.
Process& Process::current() {
  Process* existing = of_this_process;
  if (existing != nullptr) return *existing;
  auto* made = new Process;
  if (!of_this_process.compare_exchange_strong(existing, made)) return *existing;
  made->start_threads();
  return *made;
}

void Process::start_threads() {
  const auto repeat = [&](std::chrono::nanoseconds interval, auto body) {
    tickers_.push_back(new adapters::Ticker(interval, [body] { adapters::guarded("ROCm", body); }));
  };
  repeat(kListenerInterval, [this] { follow_listeners(); });
  InProcessCounters& counters = tool().counters;
  if (counters.is_wanted()) repeat(counters.tick_interval(), [&counters] { counters.tick(); });
}

void Process::follow_listeners() {
  constexpr uint32_t kWorkStreams =
      stream_bit(WEAVE_STREAM_AMD_DISPATCH) | stream_bit(WEAVE_STREAM_AMD_COPY);
  Tool& shared = tool();
  const bool is_wanted = (weave_listening() & kWorkStreams) != 0 || shared.counters.is_wanted();
  if (is_wanted == shared.is_work_traced || cannot_switch_) return;
  const std::lock_guard lock(switch_mutex_);
  if (is_wanted == shared.is_work_traced || is_sdk_shutting_down()) return;
  const rocprofiler_status_t status =
      (is_wanted ? sdk().start_context : sdk().stop_context)(shared.work_context);
  if (status == ROCPROFILER_STATUS_SUCCESS) {
    shared.is_work_traced = is_wanted;
    return;
  }
  cannot_switch_ = true;
  adapters::guarded("ROCm", [&] { check(status, "tracing kernels and copies"); });
}

void Process::finish() {
  Process* process = of_this_process;
  if (process == nullptr) return;
  for (adapters::Ticker* ticker : process->tickers_) ticker->stop();
  if (!adapters::Sender::usable_at_exit()) return;
  process->allocations.send_held(/*all=*/true);
  // The SDK has waited for all work by now. It says nothing of work whose times it could not read.
  if (const int64_t lost = process->has_traced_work ? process->sender.unfinished().exchange(0) : 0;
      lost > 0) {
    process->sender.add_dropped("kernels and copies", "rocprofiler-sdk gave no times for them",
                                static_cast<uint64_t>(lost));
    process->sender.unfinished_launches().remove_all(emit::LaunchSlot::kOfAmd);
  }
  process->sender.flush(/*last=*/true);
}

}  // namespace weave::rocm
