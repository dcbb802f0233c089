#include "adapters/opencl/command.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include "adapters/opencl/process.h"

namespace weave::opencl {

Command::Command(std::shared_ptr<Queue> queue, const weave_api_record& call, const Record& record)
    : queue_(std::move(queue)),
      call_start_(call.start_ts),
      call_end_(call.end_ts),
      record_(record) {
  const auto set_ids = [&](auto& work) {
    work.correlation_id = call.correlation_id;
    work.agent_id = queue_->device->record.agent_id;
    work.queue_id = queue_->id;
  };
  std::visit(set_ids, record_);
  ++sender().unfinished();
  ++queue_->in_flight;
  if (const auto* kernel = std::get_if<weave_dispatch_record>(&record_)) {
    sender().define_device(kernel->agent_id);
    sender().unfinished_launches().add({kernel->dispatch_id, kernel->correlation_id},
                                       {.time = call.end_ts,
                                        .kernel_id = kernel->kernel_id,
                                        .agent = kernel->agent_id,
                                        .stack_id = call.flags >> WEAVE_API_STACK_ID_SHIFT});
  }
}

Command::~Command() {
  if (const auto* kernel = std::get_if<weave_dispatch_record>(&record_))
    sender().unfinished_launches().remove({kernel->dispatch_id, kernel->correlation_id});
  --queue_->in_flight;
  --sender().unfinished();
}

void Command::report(cl_event event, cl_int status) {
  if (status != CL_COMPLETE) return report_loss("the command failed");
  const auto get = target.clGetEventProfilingInfo;
  const auto queued = query<cl_ulong>(get, event, CL_PROFILING_COMMAND_QUEUED);
  const auto start = query<cl_ulong>(get, event, CL_PROFILING_COMMAND_START);
  const auto end = query<cl_ulong>(get, event, CL_PROFILING_COMMAND_END);
  if (start == 0 || end < start) return report_loss(kNoDeviceTimes);

  Device& device = *queue_->device;
  std::unique_lock lock(device.clock_mutex);
  const auto offset = static_cast<uint64_t>(
      device.clock.offset_for(std::min(queued, start), call_start_, call_end_));
  lock.unlock();

  // In a forked child, the Sender may not know the device yet.
  sender().describe(device.record);
  const auto send = [&](auto& work) {
    work.start_ts = start + offset;
    work.end_ts = end + offset;
    sender().add(work);
  };
  std::visit(send, record_);
}

void Command::report_loss(const char* cause) const {
  const bool is_kernel = std::holds_alternative<weave_dispatch_record>(record_);
  sender().add_dropped(is_kernel ? "kernels" : "copies", cause, 1);
}

}  // namespace weave::opencl
