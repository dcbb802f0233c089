#include "adapters/cuda/tracer.h"

#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <mutex>

#include "adapters/common/give_up.h"
#include "adapters/common/threads.h"
#include "adapters/cuda/activity.h"
#include "adapters/cuda/calls.h"

namespace weave::cuda {
namespace {

constexpr auto kTickInterval = std::chrono::milliseconds(50);

bool is_anyone_recording() {
  return listening(WEAVE_STREAM_API) || listening(WEAVE_STREAM_DISPATCH) ||
         listening(WEAVE_STREAM_COPY);
}

// It is never destroyed, because CUPTI's threads still call us while the program exits.
class Tracer {
 public:
  // Subscribing comes first. If another profiler has done so, we must not touch its settings.
  void start() {
    cupti_.check(cupti_.cuptiSubscribe(&subscriber_, on_callback, this), "to subscribe");
    activity_.start(is_anyone_recording());
    cupti_.check(cupti_.cuptiEnableCallback(1, subscriber_, CUPTI_CB_DOMAIN_RESOURCE,
                                            CUPTI_CBID_RESOURCE_CONTEXT_CREATED),
                 "to report contexts");
    set_enabled(is_anyone_recording());
    ticker_ = new adapters::Ticker(kTickInterval, [this] { tick(false); });
  }

  // A forked child cannot use its parent's CUDA. It lacks CUPTI's threads, and would send its
  // parent's records.
  bool is_in_own_process() const { return getpid() == pid_; }

  void tick(bool may_be_last) {
    adapters::guarded("CUDA", [&] {
      const std::lock_guard lock(mutex_);
      if (is_anyone_recording() != enabled_) set_enabled(!enabled_);
      activity_.collect();
      sender_.flush(may_be_last);
    });
  }

  void finish() {
    if (!adapters::Sender::usable_at_exit()) return;
    ticker_->stop();
    adapters::guarded("CUDA", [&] {
      const std::lock_guard lock(mutex_);
      activity_.finish();
      sender_.flush(true);
    });
  }

 private:
  // Launches are followed only while their work is, so that none seems lost.
  void set_enabled(bool enabled) {
    enabled_ = enabled;
    if (enabled) activity_.set_enabled(true);
    calls_.set_enabled(subscriber_, enabled);
    if (!enabled) activity_.set_enabled(false);
  }

  static void CUPTIAPI on_callback(void* tracer, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                                   const void* details) {
    Tracer& self = *static_cast<Tracer*>(tracer);
    adapters::guarded("CUDA", [&] {
      if (domain == CUPTI_CB_DOMAIN_RUNTIME_API || domain == CUPTI_CB_DOMAIN_DRIVER_API) {
        self.calls_.on_callback(domain, id, *static_cast<const CUpti_CallbackData*>(details));
      } else if (domain == CUPTI_CB_DOMAIN_RESOURCE && id == CUPTI_CBID_RESOURCE_CONTEXT_CREATED) {
        self.on_context(static_cast<const CUpti_ResourceData*>(details)->context);
      }
    });
  }

  void on_context(CUcontext context) {
    uint32_t device = 0;
    if (cupti_.cuptiGetDeviceId(context, &device) == CUPTI_SUCCESS) devices_.note_use(device);
  }

  const pid_t pid_ = getpid();
  const TracingApi cupti_;
  adapters::Sender& sender_ = *new adapters::Sender(adapters::kWeaveStreams);
  Launches launches_{sender_};
  Devices devices_{sender_};
  StuckWork stuck_work_{cupti_, sender_, launches_};
  Calls calls_{cupti_, sender_, launches_, stuck_work_};
  CUpti_SubscriberHandle subscriber_ = nullptr;
  adapters::Ticker* ticker_ = nullptr;

  std::mutex mutex_;  // Guards the two below.
  Activity activity_{cupti_, sender_, launches_, stuck_work_, devices_};
  bool enabled_ = false;
};

Tracer* tracer = nullptr;

}  // namespace

void start_tracing() {
  tracer = new Tracer;
  tracer->start();
  weave_on_flush([] {
    if (tracer->is_in_own_process()) tracer->tick(true);
  });
  atexit([] {
    if (tracer->is_in_own_process()) tracer->finish();
  });
}

}  // namespace weave::cuda
