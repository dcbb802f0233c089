// Records the calls of CUDA's runtime and driver, from CUPTI's callbacks.
#pragma once

#include <atomic>
#include <vector>

#include "adapters/cuda/call_kinds.h"
#include "adapters/cuda/launches.h"
#include "adapters/cuda/stuck_work.h"
#include "adapters/cuda/tracing_api.h"
#include "adapters/cuda/waits.h"

namespace weave::cuda {

class Calls {
 public:
  Calls(const TracingApi& cupti, adapters::Sender& sender, Launches& launches,
        StuckWork& stuck_work);

  // Turns on or off the callbacks of the functions that we trace. CUPTI does no work for the
  // others. Throws std::runtime_error.
  void set_enabled(CUpti_SubscriberHandle subscriber, bool enabled);

  // CUPTI calls this when such a function is entered, and when it returns.
  void on_callback(CUpti_CallbackDomain domain, CUpti_CallbackId id,
                   const CUpti_CallbackData& call);

 private:
  struct Function {
    bool exists = false;
    CallKind kind = CallKind::kTrivial;
    bool per_thread_stream = false;
  };

  std::vector<Function> list_functions(CUpti_CallbackDomain domain) const;
  void on_entry(CUpti_CallbackDomain domain, CUpti_CallbackId id, CallKind kind,
                const CUpti_CallbackData& call);
  void on_return(CUpti_CallbackDomain domain, CUpti_CallbackId id, const Function& function,
                 const CUpti_CallbackData& call);

  const TracingApi& cupti_;
  Launches& launches_;
  StuckWork& stuck_work_;
  Waits waits_;
  const bool traces_all_;
  const std::vector<Function> runtime_functions_, driver_functions_;  // By callback id.
  // While a stream is being captured, what it is given goes into a graph, and does not run.
  std::atomic<int> open_captures_ = 0;
};

}  // namespace weave::cuda
