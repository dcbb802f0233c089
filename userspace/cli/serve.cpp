// `perf weave serve` feeds the module's PMUs, so that stock perf can count their events.
#include "counters/serve.h"

#include <chrono>

#include "cli/common_options.h"
#include "cli/perf_signals.h"
#include "cli/verbs.h"
#include "uapi/weave_provide.h"

namespace weave::cli {
namespace {

constexpr int kLongestIntervalMs = 10'000;

class ServeVerb final : public Verb {
 public:
  void declare_options(OptionList& options) override {
    const Option simulate = options.add_flag("--simulate", request_.simulate,
                                             "Also serve simulated GPUs as amdgpu_pmu");
    options.add("--gpus", request_.simulated_gpus, "How many GPUs to simulate")
        .in_range(1, WEAVE_MAX_DEVICES)
        .show_default()
        .needs(simulate);
    options.add("--interval", interval_ms_, "Milliseconds between readings")
        .in_range(1, kLongestIntervalMs)
        .show_default();
    add_counter_options(options, request_.uncore_events, request_.gpu_metrics);
  }

  int run() override {
    exit_when_perf_does();
    counters::serve(request_, std::chrono::milliseconds(interval_ms_));
    return 0;
  }

 private:
  counters::ServeRequest request_ = {.simulated_gpus = 2};
  unsigned interval_ms_ = 10;
};

}  // namespace

std::unique_ptr<Verb> make_serve_verb() { return std::make_unique<ServeVerb>(); }

}  // namespace weave::cli
