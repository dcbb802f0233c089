// Gives meaning to the events of XLA's profiler, which JAX and TensorFlow write both as .xplane.pb
// and as trace.json. A "plane" is a device or the host, and a "line" is a stream or a thread.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace weave::importers {

class Importer;

struct XlaEvent {
  std::string_view name = {};
  uint64_t start = 0, end = 0;
  uint64_t correlation = 0;
  uint64_t bytes = 0;
  uint32_t graph_id = 0;
  bool is_copy = false;
  bool is_step = false;

  // Takes what it needs from one of the event's stats, which has either a text or a number.
  void add_stat(std::string_view stat, std::string_view text, uint64_t number);
};

// The stats that add_stat() looks at.
inline constexpr std::string_view kXlaStats[] = {"correlation_id", "memcpy_details",
                                                 "memset_details", "cuda_graph_id", "step_num"};

// The number of the device, for a plane such as "/device:GPU:7".
std::optional<uint32_t> xla_device_of(std::string_view plane);
// Whether a device's line has its work. The other lines sum that up by module, operator or step.
bool is_xla_work(std::string_view plane, std::string_view line);
// The files name no process. Ours gets the id of this thread, which so becomes its main thread.
bool is_xla_main_thread(std::string_view line);

void add_xla_work(const XlaEvent& event, uint32_t pid, uint32_t device, uint32_t stream,
                  Importer& importer);
void add_xla_host_event(const XlaEvent& event, uint32_t pid, uint32_t tid, Importer& importer);

}  // namespace weave::importers
