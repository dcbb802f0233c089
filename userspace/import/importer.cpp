#include "import/importer.h"

#include <utility>

#include "base/flat_map.h"
#include "base/interner.h"
#include "timeline/recording.h"

namespace weave::importers {

using timeline::GpuEvent;
using timeline::OperationKind;

struct Importer::Ids {
  Interner kernels;
  Interner series;
  FlatMap<bool> is_named;  // Whether the recording has the name, by emitter and kernel id.
};

Importer::Importer(timeline::Recording& recording, timeline::Sink& sink)
    : recording_(recording), sink_(sink), ids_(std::make_unique<Ids>()) {}

Importer::~Importer() = default;

void Importer::begin(const Origin& origin) {
  recording_.host = origin.host;
  recording_.rank = origin.rank;
  sink_.begin_input(recording_.host, origin.wall_offset);
}

bool Importer::check_times(uint64_t start, uint64_t end, std::string_view stream) {
  if (start <= end) return true;
  count_lost(stream, "an end before the start");
  return false;
}

void Importer::add_kernel(GpuEvent event, std::string_view name) {
  if (!check_times(event.start, event.end, "kernels")) return;
  event.kind = OperationKind::kKernel;
  event.kernel_id = ids_->kernels.id(name);
  if (!std::exchange(ids_->is_named[{event.emitter.key(), event.kernel_id}], true))
    recording_.names.add_name(event.emitter, event.kernel_id, name);
  sink_.gpu_event(event);
}

void Importer::add_copy(const GpuEvent& event) {
  if (check_times(event.start, event.end, "copies")) sink_.gpu_event(event);
}

void Importer::add_call(const timeline::ApiCall& call) {
  if (check_times(call.start, call.end, "API calls")) sink_.api_call(call);
}

void Importer::add_range(const timeline::Range& range) {
  if (range.start == range.end) {
    sink_.mark(range);
  } else if (check_times(range.start, range.end, "ranges")) {
    sink_.range(range);
  }
}

void Importer::add_function_call(const timeline::Range& call) { sink_.function_call(call); }

void Importer::add_counter_value(std::string_view name, const GpuEvent& dispatch, double value) {
  const std::string instance = fmt::format("agent {}", dispatch.agent);
  const uint32_t series = ids_->series.id(fmt::format("{} {}", instance, name));
  if (series == recording_.series.size())
    recording_.series.push_back(
        {.pmu = "rocprofv3", .name = std::string(name), .instance = instance});
  sink_.counter_point({.increase = value,
                       .time = dispatch.end,
                       .series = series,
                       .kind = timeline::CounterPoint::Kind::kIncrease});
}

void Importer::add_device(timeline::Emitter emitter, uint32_t agent, std::string_view identity,
                          std::string_view name) {
  recording_.names.add_device(emitter, agent, {std::string(identity), std::string(name)});
}

void Importer::count_lost(std::string_view stream, std::string_view cause) {
  recording_.lose(stream, cause, 1);
}

void Importer::warn(const std::string& warning) { recording_.warnings.push_back(warning); }

OperationKind copy_kind_of(std::string_view description) {
  const auto has = [&](std::string_view word) {
    return description.find(word) != std::string_view::npos;
  };
  if (has("HtoD") || has("HOST_TO_DEVICE")) return OperationKind::kToDevice;
  if (has("DtoH") || has("DEVICE_TO_HOST")) return OperationKind::kToHost;
  if (has("DtoD") || has("DEVICE_TO_DEVICE") || has("PtoP") || has("PEER"))
    return OperationKind::kOnDevice;
  if (has("Memset") || has("FILL")) return OperationKind::kFill;
  return OperationKind::kOtherCopy;
}

}  // namespace weave::importers
