#include "top/json.h"

#include "report/json_parts.h"

namespace weave::top {
namespace {

using report::Json;

Json gpu_json(const GpuFigures& gpu, uint64_t interval_ns) {
  return Json::object({{"id", gpu.id},
                       {"host", gpu.host},
                       {"name", gpu.name},
                       {"identity", gpu.identity},
                       {"dispatches", gpu.dispatches},
                       {"span_ns", interval_ns},
                       {"busy_ns", gpu.busy_ns},
                       {"idle_ns", interval_ns - gpu.busy_ns},
                       {"idle", report::causes_json(gpu.idle)},
                       {"step_ns", gpu.step ? Json(gpu.step->ns) : Json()},
                       {"step_is_guess", gpu.step ? Json(gpu.step->is_guess) : Json()},
                       {"watts", gpu.watts}});
}

Json kernels_json(const std::vector<GpuFigures>& gpus) {
  Json kernels = Json::array();
  for (const GpuFigures& gpu : gpus) {
    for (const KernelFigures& kernel : gpu.kernels) {
      kernels.push_back(Json::object({{"name", kernel.name},
                                      {"device", gpu.id},
                                      {"count", kernel.count},
                                      {"total_ns", kernel.ns}}));
    }
  }
  return kernels;
}

Json traffic_json(const std::vector<Traffic>& devices, const char* in_key, const char* out_key) {
  return Json::array_of(devices, [&](const Traffic& device) {
    return Json::object(
        {{"name", device.name}, {in_key, device.in_per_second}, {out_key, device.out_per_second}});
  });
}

}  // namespace

std::string to_json(const Figures& figures) {
  const auto device_json = [&](const GpuFigures& gpu) { return gpu_json(gpu, figures.ns()); };
  Json line = report::document(
      figures.warnings,
      {{"start_ns", figures.time.start},
       {"end_ns", figures.time.end},
       {"simulated", figures.simulated},
       {"devices", Json::array_of(figures.gpus, device_json)},
       {"kernels", kernels_json(figures.gpus)},
       {"without_gpu", report::without_gpu_json(figures.without_gpu)},
       {"cpu_watts", figures.cpu_watts},
       {"network", traffic_json(figures.network, "rx_bytes_per_second", "tx_bytes_per_second")},
       {"disks", traffic_json(figures.disks, "read_bytes_per_second", "write_bytes_per_second")},
       {"absent", Json::array_of(figures.absent, report::absence_json)},
       {"losses", Json::array_of(figures.losses, report::loss_json)}});
  return line.compact() + "\n";
}

}  // namespace weave::top
