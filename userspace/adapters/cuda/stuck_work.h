// Keeps CUDA's launches in the table of unfinished work, and finds out which of them is stuck.
//
// CUPTI keeps a buffer until all of its work has ended, so a kernel that hangs hides the finished
// ones beside it. Each entry therefore starts as one that may have finished. When the recorder
// asks, a forced flush delivers the finished records, and the oldest launch that is left is the
// stuck one. The flush gives up the records of all that is left. If that work ends after all, they
// are a loss.
#pragma once

#include <atomic>
#include <cstdint>

#include "adapters/common/sender.h"
#include "adapters/cuda/launches.h"
#include "adapters/cuda/tracing_api.h"

namespace weave::cuda {

class StuckWork {
 public:
  StuckWork(const TracingApi& cupti, adapters::Sender& sender, Launches& launches)
      : cupti_(cupti), sender_(sender), launches_(launches) {}

  // Any thread may call the next five.

  // A call has launched a kernel or a graph, and has returned. `record` is that call's.
  void note_launch(const CUpti_CallbackData& call, const weave_api_record& record, bool is_graph);
  // CUPTI has delivered the record of some work that ended at `end`.
  void note_finished(uint64_t correlation, bool is_in_graph, uint32_t device, uint64_t end);
  // It has delivered a record without times. Returns whether the launch stays in the table, which
  // it does if our forced flush is the reason.
  bool keeps_untimed(uint64_t correlation);
  // A call that waits for all the work of its context has returned.
  void note_synchronized(const CUpti_CallbackData& call);
  // For launches that have been counted as lost.
  void forget_all();

  // One thread at a time may call the others.

  // CUPTI has delivered every record of the launches that returned before `time`.
  void note_delivered_until(uint64_t time);
  // Whether the recorder waits to hear which work is stuck.
  bool is_asked();
  void before_forced_flush();
  void after_forced_flush();
  void answer();

 private:
  using Slot = adapters::UnfinishedLaunches::Slot;

  uint32_t device_of(const CUpti_CallbackData& call) const;
  void remove(uint64_t correlation);
  void count_given_up(uint32_t device);

  const TracingApi& cupti_;
  adapters::Sender& sender_;
  Launches& launches_;

  std::atomic<bool> has_launched_ = false, has_launched_graphs_ = false;
  // The launch of the last record, if that was of a graph. More of its records may follow.
  std::atomic<uint64_t> open_graph_ = 0;
  uint32_t question_ = 0;
  std::atomic<bool> is_flushing_ = false;
  std::atomic<uint64_t> flushed_at_ = 0;
  std::atomic<uint64_t> given_up_devices_ = 0;  // A bit for each device that has such entries.
};

}  // namespace weave::cuda
