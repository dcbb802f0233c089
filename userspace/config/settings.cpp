#include "config/settings.h"

#include <algorithm>
#include <cmath>
#include <string_view>

#include "base/saved_text.h"
#include "base/strings.h"
#include "config/message.h"
#include "config/rocprofsys.h"
#include "settings.pb.h"

namespace weave::config {
namespace {

// The size of perf's copy of a stack must be a multiple of 8 that fits in 16 bits.
constexpr uint64_t kMaxStackBytes = 65528;

template <class List>
auto to_vector(const List& list) {
  return std::vector<typename List::value_type>(list.begin(), list.end());
}

nanoseconds from_seconds(double seconds, std::string_view name) {
  if (!(seconds >= 0 && seconds < 1e9)) throw Error("{}: {} is not a usable time", name, seconds);
  return nanoseconds(std::llround(seconds * 1e9));
}

// Returns the rate if it is usable. As in the ProfilerSuite, 0 selects the default.
double checked_rate(double hertz, double default_hertz, std::string_view section_prefix) {
  if (hertz == 0) return default_hertz;
  if (hertz >= 0.01 && hertz <= 100'000) return hertz;
  throw Error("{}sampling_frequency_hz: {} is not between 0.01 and 100000", section_prefix, hertz);
}

// Returns the value if it is allowed. An empty one selects the first that is.
std::string one_of(const std::string& value, const std::vector<std::string>& allowed,
                   std::string_view name) {
  if (value.empty()) return allowed[0];
  if (std::ranges::count(allowed, value) != 0) return value;
  throw Error("{}: '{}' is not one of {}", name, value, join(allowed, ", "));
}

// Every source's section has `enabled` and `sampling_frequency_hz`. A `default_hertz` of 0 means
// that the user has set no common rate either.
template <class Section>
SourceSettings convert_source(const Section& section, std::string_view prefix,
                              double default_hertz) {
  SourceSettings settings;
  settings.enabled = section.enabled();
  const double hertz = checked_rate(section.sampling_frequency_hz(), default_hertz, prefix);
  settings.own_rate = hertz != 0;
  if (hertz != 0) settings.interval = from_seconds(1 / hertz, prefix);
  return settings;
}

void convert_sources(const file::Settings& in, Settings& out) {
  const double common_hertz = checked_rate(in.sampling_frequency_hz(), 0, "");
  out.network = convert_source(in.network(), "network.", common_hertz);
  out.ethtool = convert_source(in.ethtool(), "ethtool.", common_hertz);
  out.rdma = convert_source(in.rdma(), "rdma.", common_hertz);
  out.disk = convert_source(in.disk(), "disk.", common_hertz);
  out.system = convert_source(in.system(), "system.", common_hertz);
  // The ProfilerSuite's `system` section covers processes too, so its rate is their default.
  const double system_hertz = checked_rate(in.system().sampling_frequency_hz(), common_hertz, "");
  out.process = convert_source(in.process(), "process.", system_hertz);
  out.gpu = convert_source(in.gpu(), "gpu.", common_hertz);
  out.uncore = convert_source(in.uncore(), "uncore.", common_hertz);
  if (!in.ethtool().has_enabled()) out.ethtool.enabled = out.network.enabled;
  if (!in.rdma().has_enabled()) out.rdma.enabled = out.network.enabled;
  out.sampler_cpus = to_vector(in.sidecar_cpus());
}

void convert_devices_and_counters(const file::Settings& in, Settings& out) {
  out.network.devices = out.ethtool.devices = to_vector(in.network().interfaces());
  constexpr std::string_view kDev = "/dev/";
  for (const std::string& device : in.disk().devices())
    out.disk.devices.push_back(device.starts_with(kDev) ? device.substr(kDev.size()) : device);
  const file::Gpu& gpu = in.gpu();
  for (const int index : gpu.device_indices().empty() ? gpu.device_index() : gpu.device_indices())
    out.gpu.devices.push_back(fmt::format("gpu{}", index));
  out.counters = to_vector(in.counters());
  out.gpu_metrics = to_vector(gpu.metrics());
  out.uncore_events = to_vector(in.uncore().events());
}

void convert_processes(const file::Settings& in, Settings& out) {
  const auto add_processes = [&](const auto& section) {
    for (const uint32_t pid : section.pids()) out.processes.try_emplace(pid);
    for (const file::Process& process : section.processes()) {
      std::string& alias = out.processes[process.pid()];
      if (!process.alias().empty()) alias = process.alias();
    }
  };
  add_processes(in.system());
  add_processes(in.disk());
  if (in.process_discovery().direct_children_only()) out.process_depth = 1;
  if (!in.process_discovery().enabled()) out.process_depth = 0;
  out.bpf = in.process().bpf();
}

void convert_tracing(const file::Settings& in, Settings& out) {
  const file::Tracing& tracing = in.tracing();
  out.transport = one_of(tracing.transport(),
                         {"auto", "shm", "module", "user_events", "uprobes", "side"}, "transport");
  out.call_graph =
      one_of(tracing.call_graph(), {"auto", "dwarf", "fp", "lbr", "none"}, "call_graph");
  if (tracing.stack_bytes() > kMaxStackBytes)
    throw Error("stack_bytes: perf copies at most {}", kMaxStackBytes);
  out.stack_bytes = (tracing.stack_bytes() + 7) / 8 * 8;
  out.cgroup = tracing.cgroup();
  out.ring_bytes = tracing.ring_bytes();
  const double hertz = checked_rate(in.cpu().sampling_frequency_hz(), out.cpu_frequency, "cpu.");
  out.cpu_frequency = in.cpu().enabled() ? static_cast<unsigned>(std::ceil(hertz)) : 0;
  out.scheduling = tracing.scheduling();
  out.python = tracing.python();
  out.gpu_tracing = tracing.enabled();
  out.adapters = {.cuda = tracing.cuda(),
                  .rocm = tracing.rocm(),
                  .opencl = tracing.opencl(),
                  .all_calls = tracing.all_calls(),
                  .hsa = tracing.hsa()};
  out.user_events = in.events().enabled();
}

// A trigger alone asks for a window that shows the stall and some of the work before it.
FlightSettings convert_flight(const file::Settings& in) {
  constexpr nanoseconds kUsualWindow = std::chrono::seconds(30);
  FlightSettings out = {
      .last = from_seconds(in.last_s(), "last_s"),
      .on_stall = from_seconds(in.on_stall_s(), "on_stall_s"),
      .on_slow_step = in.on_slow_step(),
      .step = in.step(),
      .max_dumps = static_cast<uint32_t>(std::min<uint64_t>(in.max_dumps(), INT32_MAX))};
  if (out.on_slow_step != 0 && !(out.on_slow_step > 1))
    throw Error("on_slow_step: {} is not a factor above 1, such as 3", out.on_slow_step);
  if (!out.step.empty() && out.on_slow_step == 0)
    throw Error("step: it names the steps for on_slow_step, which is not set");
  if (out.last.count() == 0 && (out.on_stall.count() != 0 || out.on_slow_step != 0))
    out.last = out.on_stall + kUsualWindow;
  return out;
}

// Checks the values of the message, and turns them into the form that the recorder uses.
Settings convert(const file::Settings& in) {
  Settings out;
  if (!in.output().empty()) out.output = in.output();
  if (!in.output_dir().empty() && !out.output.starts_with('/')) {
    out.output_dir = in.output_dir();
    out.output = out.output_dir + "/" + out.output;
  }
  out.user = in.user();
  out.delay = from_seconds(in.delay_s(), "delay_s");
  out.duration = from_seconds(in.duration_s(), "duration_s");
  out.max_size = in.max_size_bytes();
  out.paused = in.paused();
  out.flight = convert_flight(in);
  out.perf_arguments = to_vector(in.perf_arguments());
  convert_tracing(in, out);
  convert_sources(in, out);
  convert_devices_and_counters(in, out);
  convert_processes(in, out);
  return out;
}

// Word processors and mail programs turn straight quotes into curly ones. If the text still has a
// straight one, it was not damaged in that way, and any curly quotes in it are meant.
std::string with_straight_quotes(std::string text) {
  if (text.find('"') != std::string::npos) return text;
  for (const std::string_view quote : {"\u201c", "\u201d"}) {
    for (size_t at = 0; (at = text.find(quote, at)) != std::string::npos;)
      text.replace(at, quote.size(), "\"");
  }
  return text;
}

void read_configuration(const std::string& file, file::Settings& message, Warnings& notes) {
  const std::string text =
      with_straight_quotes(to_plain_text(read_saved_text(file, "a configuration")));
  if (is_rocprofsys(text)) {
    assign(parse_rocprofsys(text, file, notes), message);
  } else {
    parse_pbtxt(text, file, message, notes);
  }
  // The values are checked before any flag is applied, so that a bad one is blamed on the file.
  try {
    convert(message);
  } catch (const Error& error) {
    throw Error("{}: {}", file, error.what());
  }
}

// Two flags override more of the file than their own setting. An output on the command line is not
// put in the file's output_dir, and a common rate replaces the rate of each source.
void clear_overridden_settings(const Assignment& flag, file::Settings& message) {
  if (flag.path == "output") message.clear_output_dir();
  if (flag.path != "sampling_frequency_hz") return;
  for (const std::string& path : all_paths()) {
    if (path.ends_with(".sampling_frequency_hz") && !path.starts_with("cpu."))
      assign({{.path = path, .value = "0", .origin = ""}}, message);
  }
}

}  // namespace

Settings load(const std::string& file, const std::vector<Assignment>& flags, Warnings& notes) {
  file::Settings message;
  if (!file.empty()) read_configuration(file, message, notes);
  for (const Assignment& flag : flags) clear_overridden_settings(flag, message);
  try {
    assign(flags, message);
    return convert(message);
  } catch (const Error& error) {
    throw UsageError("{}", error.what());
  }
}

}  // namespace weave::config
