// Uses all of weave.h and a Sender from several threads at once, for TSan. Usage: weave-threads N
#include <cstdlib>
#include <thread>

#include "adapters/common/sender.h"
#include "adapters/common/span.h"
#include "emit/weave.h"

int main(int /*argc*/, char** argv) {
  using namespace weave::adapters;
  const uint64_t rounds = strtoull(argv[1], nullptr, 10);
  static auto* const sender = new Sender(kWeaveStreams);
  std::vector<std::thread> threads(4);
  for (std::thread& thread : threads) {
    thread = std::thread([&, first = static_cast<uint64_t>(&thread - threads.data()) * rounds] {
      for (uint64_t id = first + 1; id <= first + rounds; ++id) {
        const weave::Range range("range");
        weave_mark("mark");
        weave_counter_add("counter", 1, nullptr);
        weave_gauge_set("gauge", 1, nullptr);
        Span(WEAVE_RUNTIME_OPENCL, 0, "launch", id, 0).emit(WEAVE_STREAM_API);
        weave_dispatch_record dispatch{};
        dispatch.correlation_id = id;
        dispatch.kernel_id = sender->kernel_id("kernel");
        dispatch.start_ts = weave::now_ns();
        dispatch.end_ts = dispatch.start_ts + 1;
        sender->add(dispatch);
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  sender->flush(true);
}
