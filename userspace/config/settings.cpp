#include "config/settings.h"

#include <cmath>
#include <numeric>

#include "base/saved_text.h"
#include "config/message.h"
#include "config/rocprofsys.h"

namespace weave::config {
namespace {

template <class List>
auto to_vector(const List& list) {
  return std::vector<typename List::value_type>(list.begin(), list.end());
}

nanoseconds from_seconds(double seconds, std::string_view name) {
  if (!(seconds >= 0 && seconds < 1e9)) throw Error("{}: {} is not a usable time", name, seconds);
  return nanoseconds(std::llround(seconds * 1e9));
}

// 0 selects the default, as in the ProfilerSuite.
double rate(double hertz, double otherwise, std::string_view section) {
  if (hertz == 0) return otherwise;
  if (hertz >= 0.01 && hertz <= 100'000) return hertz;
  throw Error("{}sampling_frequency_hz: {} is not between 0.01 and 100000", section, hertz);
}

std::string one_of(const std::string& value, const Words& allowed, std::string_view name) {
  if (value.empty()) return allowed[0];
  if (std::ranges::count(allowed, value) != 0) return value;
  throw Error("{}: '{}' is not one of {}", name, value, join(allowed, ", "));
}

void convert_sources(const file::Settings& in, Settings& out) {
  const double common = rate(in.sampling_frequency_hz(), 0, "");
  const auto source = [](const auto& section, std::string_view name, double otherwise) {
    SourceSettings settings;
    settings.enabled = section.enabled();
    const double hertz = rate(section.sampling_frequency_hz(), otherwise, name);
    settings.own_rate = hertz != 0;
    if (hertz != 0) settings.interval = from_seconds(1 / hertz, name);
    return settings;
  };
  out.network = source(in.network(), "network.", common);
  out.ethtool = source(in.ethtool(), "ethtool.", common);
  out.rdma = source(in.rdma(), "rdma.", common);
  out.disk = source(in.disk(), "disk.", common);
  out.system = source(in.system(), "system.", common);
  out.process =
      source(in.process(), "process.", rate(in.system().sampling_frequency_hz(), common, ""));
  out.gpu = source(in.gpu(), "gpu.", common);
  out.uncore = source(in.uncore(), "uncore.", common);
  if (!in.ethtool().has_enabled()) out.ethtool.enabled = out.network.enabled;
  if (!in.rdma().has_enabled()) out.rdma.enabled = out.network.enabled;

  out.network.devices = out.ethtool.devices = to_vector(in.network().interfaces());
  for (const std::string& device : in.disk().devices())
    out.disk.devices.push_back(device.starts_with("/dev/") ? device.substr(5) : device);
  const file::Gpu& gpu = in.gpu();
  for (const int index : gpu.device_indices().empty() ? gpu.device_index() : gpu.device_indices())
    out.gpu.devices.push_back(fmt::format("gpu{}", index));
  out.counters = to_vector(in.counters());
  out.gpu_metrics = to_vector(gpu.metrics());
  out.uncore_events = to_vector(in.uncore().events());
  out.sampler_cpus = to_vector(in.sidecar_cpus());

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
  out.transport = one_of(tracing.transport(), {"auto", "module", "user_events", "uprobes", "side"},
                         "transport");
  out.call_graph = one_of(tracing.call_graph(), {"dwarf", "fp", "lbr", "none"}, "call_graph");
  if (tracing.stack_bytes() > 65528) throw Error("stack_bytes: perf copies at most 65528");
  if (tracing.stack_bytes() != 0) out.stack_bytes = (tracing.stack_bytes() + 7) / 8 * 8;
  out.ring_bytes = tracing.ring_bytes();
  const double hertz = rate(in.cpu().sampling_frequency_hz(), out.cpu_frequency, "cpu.");
  out.cpu_frequency = in.cpu().enabled() ? static_cast<unsigned>(std::ceil(hertz)) : 0;
  out.scheduling = tracing.scheduling();
  out.python = tracing.python();
  out.gpu_tracing = tracing.enabled();
  out.hsa = tracing.hsa();
  out.user_events = in.events().enabled();
}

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
  out.perf_arguments = to_vector(in.perf_arguments());
  convert_tracing(in, out);
  convert_sources(in, out);
  return out;
}

// Word processors and mail curl the quotes.
std::string with_straight_quotes(std::string text) {
  if (text.find('"') != std::string::npos) return text;
  for (const std::string_view quote : {"\u201c", "\u201d"}) {
    for (size_t at = 0; (at = text.find(quote, at)) != std::string::npos;)
      text.replace(at, quote.size(), "\"");
  }
  return text;
}

}  // namespace

Settings load(const std::string& file, const std::vector<Assignment>& flags, Warnings& notes) {
  file::Settings message;
  if (!file.empty()) {
    const std::string text =
        with_straight_quotes(to_plain_text(read_saved_text(file, "a configuration")));
    if (is_rocprofsys(text)) {
      assign(parse_rocprofsys(text, file, notes), message);
    } else {
      parse_pbtxt(text, file, message, notes);
    }
    try {
      convert(message);
    } catch (const Error& error) {
      throw Error("{}: {}", file, error.what());
    }
  }
  // An output named on the command line is meant as it stands, and a rate is meant for all.
  for (const Assignment& flag : flags) {
    if (flag.path == "output") message.clear_output_dir();
    if (flag.path != "sampling_frequency_hz") continue;
    for (const std::string& path : all_paths()) {
      if (path.ends_with(".sampling_frequency_hz") && !path.starts_with("cpu."))
        assign({{path, "0", ""}}, message);
    }
  }
  try {
    assign(flags, message);
    return convert(message);
  } catch (const Error& error) {
    throw UsageError("{}", error.what());
  }
}

std::pair<std::string, size_t> nearest(std::string_view word, const Words& candidates) {
  std::pair<std::string, size_t> best = {"", SIZE_MAX};
  for (const std::string& candidate : candidates) {
    std::vector<size_t> row(candidate.size() + 1);
    std::iota(row.begin(), row.end(), 0);
    for (const char c : word.substr(0, 256)) {
      size_t diagonal = row[0]++;
      for (size_t i = 1; i < row.size(); ++i) {
        const size_t replaced = diagonal + (c == candidate[i - 1] ? 0 : 1);
        diagonal = std::exchange(row[i], std::min({replaced, row[i] + 1, row[i - 1] + 1}));
      }
    }
    if (row.back() < best.second) best = {candidate, row.back()};
  }
  return best;
}

}  // namespace weave::config
