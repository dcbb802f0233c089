// Reads each counter source at its own rate, on background threads.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "catalog/catalog.h"
#include "record/source_outcome.h"
#include "record/used_gpus.h"
#include "uapi/weave_schema.h"

namespace weave::record {

// The quick sources share one thread, because waking up costs about as much as reading them. Each
// slow source has a thread of its own, so that it delays no other.
class Sampler {
 public:
  // Receives a batch of records. It may be called from several threads at once.
  using Send = std::function<void(std::span<const weave_source_record>)>;
  // Is told of each source of GPUs once it is open. It too may be called from several threads.
  using OnGpuSource = std::function<void(const catalog::Catalog&)>;

  // Starts paused. If `cpus` is not empty, the threads run only on those.
  Sampler(std::vector<counters::OpenSource> sources, const std::vector<uint32_t>& cpus, Send send,
          OnGpuSource on_gpu_source);
  ~Sampler();

  // Takes all that the adapters have said so far, and returns at once. The deferred sources are
  // opened when the first adapter is loaded, so that they are ready soon after the first kernel.
  void follow_job(bool has_adapter, const std::set<std::string>& used_gpus);

  // Reads every source once, to start or to end its series, and sends all records that are waiting.
  // The GPUs' counters are left to other profilers during a pause.
  void set_recording(bool recording);
  // Has every series recorded up to its latest reading, also if its value does not change. It
  // returns at once.
  void catch_up();
  // Waits for the sources that are being opened, so that their outcomes are known, and pauses.
  void finish();

  // Returns one for each source, in the order in which they were given.
  std::vector<SourceOutcome> outcomes();

 private:
  class Poller;

  std::vector<counters::OpenSource> sources_;
  Send send_;
  OnGpuSource on_gpu_source_;
  UsedGpus used_gpus_;
  std::vector<std::unique_ptr<Poller>> pollers_;  // The first reads all of the quick sources.
};

}  // namespace weave::record
