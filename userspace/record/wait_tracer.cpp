#include "record/wait_tracer.h"

#include "base/error.h"

#ifndef WEAVE_BPF_OBJECT

std::unique_ptr<weave::record::WaitTracer> weave::record::WaitTracer::open(
    const std::vector<uint32_t>&, OnMessage) {
  throw Error("this build lacks BPF; build with clang and libbpf");
}

#else

#include <bpf/bpf.h>

#include <utility>

#include "../bpf/waits.h"
#include "base/embed.h"
#include "counters/sources/bpf_programs.h"

WEAVE_EMBED(bpf_waits, WEAVE_BPF_OBJECT)

namespace weave::record {
namespace {

using sources::BpfPrograms;

class BpfWaitTracer final : public WaitTracer {
 public:
  BpfWaitTracer(const std::vector<uint32_t>& pids, OnMessage on_message, const char* omitted_map)
      : programs_(bpf_waits(), {}, omitted_map) {
    programs_.listen("messages", std::move(on_message));
    for (const uint32_t pid : pids)
      bpf_map_update_elem(programs_.map_fd("roots"), &pid, &pid, BPF_ANY);
    for (const char* name : {"on_fork", "on_switch", "on_waking"}) programs_.attach(name);
    BpfPrograms::run_iterator(programs_.attach("find_roots"));
    report_link_ = programs_.attach("report_open_waits");
  }

  void set_recording(bool recording) override {
    control_.is_recording = recording ? 1 : 0;
    write_control();
  }

  void report_open_waits(uint64_t before) override {
    control_.report_waits_before = before;
    write_control();
    BpfPrograms::run_iterator(report_link_);
  }

  void drain() override { programs_.read_rings(); }

 private:
  void write_control() {
    const uint32_t index = 0;
    bpf_map_update_elem(programs_.map_fd("control"), &index, &control_, BPF_ANY);
  }

  BpfPrograms programs_;
  weave_wait_control control_{};
  int report_link_ = -1;
};

}  // namespace

std::unique_ptr<WaitTracer> WaitTracer::open(const std::vector<uint32_t>& pids,
                                             OnMessage on_message) {
  // The programs use one of two maps, and load only if we have created the right one. An older
  // kernel refuses the first attempt at once.
  try {
    return std::make_unique<BpfWaitTracer>(pids, on_message, "members_by_address");
  } catch (const Error&) {
    return std::make_unique<BpfWaitTracer>(pids, std::move(on_message), "members");
  }
}

}  // namespace weave::record

#endif
