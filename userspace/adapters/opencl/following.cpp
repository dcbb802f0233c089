#include "adapters/opencl/following.h"

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <thread>
#include <utility>

#include "adapters/opencl/kernels.h"
#include "adapters/opencl/poller.h"
#include "adapters/opencl/process.h"

namespace weave::opencl {
namespace {

using namespace std::chrono_literals;

// How long we wait for unfinished commands. They get longer when it is their last chance before the
// runtime shuts down.
constexpr auto kWait = 20ms;
constexpr auto kLastWait = 200ms;

Poller* poller = nullptr;
std::atomic<bool> has_exit_handler{false};
// Whether our exit handler has run. The runtime's own handlers may have shut it down since.
std::atomic<bool> is_exiting{false};

// The old Poller's events belong to a parent process or to an unloaded runtime, so it is abandoned.
void replace_poller() { poller = new Poller; }

void CL_CALLBACK on_complete(cl_event event, cl_int status, void* argument) {
  const std::unique_ptr<Command> command(static_cast<Command*>(argument));
  guarded([&] {
    if (!is_target_loaded) return command->report_loss("the program unloaded OpenCL first");
    command->report(event, status);
  });
}

// A callback may run a little after clFinish() has returned, so a flush first waits for them.
void await_commands(const std::atomic<int64_t>& in_flight, std::chrono::milliseconds limit) {
  const auto deadline = std::chrono::steady_clock::now() + limit;
  for (;;) {
    if (!is_exiting) poller->poll();
    if (in_flight <= 0 || std::chrono::steady_clock::now() >= deadline) return;
    std::this_thread::sleep_for(100us);
  }
}

void finish_all_commands(std::chrono::milliseconds limit) {
  if (!is_exiting) poller->request_times();
  await_commands(sender().unfinished(), limit);
  sender().flush(true);
}

bool can_finish() { return adapters::Sender::usable_at_exit() && Poller::usable(); }

void finish_before_shutdown() {
  if (!can_finish()) return;
  poller->stop_thread();
  finish_all_commands(kLastWait);
}

// Exit handlers run in reverse order. Ours is registered at the first command, when the runtime has
// registered its own, so that ours runs before the runtime shuts down.
void register_exit_handler_once() {
  if (has_exit_handler || has_exit_handler.exchange(true)) return;
  atexit([] {
    if (is_exiting) return;
    guarded(finish_before_shutdown);
    is_exiting = true;
  });
}

// The program's own exit handlers may enqueue or finish work after ours has run.
__attribute__((destructor)) void count_unfinished_commands() {
  if (poller == nullptr || !can_finish()) return;
  guarded([] {
    await_commands(sender().unfinished(), kWait);
    if (const int64_t unfinished = sender().unfinished().exchange(0); unfinished > 0) {
      sender().add_dropped("kernels and copies", "still unfinished at exit",
                           static_cast<uint64_t>(unfinished));
      sender().unfinished_launches().remove_all(/*runtime=*/0);
    }
    sender().flush(true);
  });
}

}  // namespace

void start_following_commands() {
  replace_poller();
  pthread_atfork(nullptr, nullptr, [] {
    guarded(replace_poller);
    forget_kernel_ids();
  });
  weave_on_flush([] { guarded([] { finish_all_commands(kWait); }); });
}

void follow(std::shared_ptr<Queue> queue, cl_event event, const weave_api_record& call,
            const Command::Record& record) {
  register_exit_handler_once();
  auto command = std::make_unique<Command>(std::move(queue), call, record);
  if (command->queue().device->is_on_amd_runtime) return poller->add(std::move(command), event);

  // The callback owns the command, and may run at once. The event is not retained, so a program
  // that reads its reference count sees no difference.
  Command* const argument = command.release();
  if (target.clSetEventCallback(event, CL_COMPLETE, on_complete, argument) != CL_SUCCESS) {
    command.reset(argument);
    command->report_loss("the runtime refused a callback");
  }
}

void report_ended_commands() { poller->poll(); }

void flush_ended_commands() {
  report_ended_commands();
  if (!weave_emit_is_cheap() && listening(WEAVE_STREAM_DISPATCH)) sender().flush();
}

void finish_before_unload() {
  if (is_exiting) return count_unfinished_commands();
  finish_before_shutdown();
  // The program may load OpenCL again.
  replace_poller();
  forget_kernel_ids();
  has_exit_handler = false;
}

cl_int release_command_queue(cl_command_queue handle) {
  const cl_int status = target.clReleaseCommandQueue(handle);
  guarded([&] {
    // C++ and Python bindings retain and release a queue all the time. Only the last release may
    // wait.
    const std::shared_ptr<Queue> queue = known_queue(handle);
    if (status != CL_SUCCESS || !queue || --queue->references != 0) return;
    report_ended_commands();
    await_commands(queue->in_flight, kWait);
    sender().flush();
  });
  return status;
}

}  // namespace weave::opencl
