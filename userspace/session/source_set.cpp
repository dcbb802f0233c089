#include "session/source_set.h"

#include <sys/prctl.h>
#include <unistd.h>

#include "session/gpu_sources.h"
#include "sources/host.h"
#include "sources/uncore.h"

namespace weave::session {
namespace {

using sources::CounterPattern;
using sources::Source;

constexpr std::chrono::milliseconds kDrainInterval(50);

std::unique_ptr<Source> open_processes(const config::Settings& settings,
                                       const std::vector<uint32_t>& job,
                                       const sources::OnWakeup& on_wakeup, OpenSource& open) {
  sources::ProcessTree tree = {.roots = job, .max_depth = settings.process_depth};
  for (const auto& [pid, alias] : settings.processes) {
    if (pid != 0) tree.roots.push_back(pid);
    if (!alias.empty() && (pid != 0 || !job.empty())) open.aliases[pid != 0 ? pid : job[0]] = alias;
  }
  if (tree.roots.empty()) throw Error("there is no job; give a command or -p");
  try {
    if (settings.bpf) return sources::processes_by_bpf(tree, on_wakeup);
  } catch (const Error& error) {
    open.note = error.what();
  }
  // Else the children of a process that ends would leave the tree before we had seen them.
  if (prctl(PR_SET_CHILD_SUBREAPER, 1) == 0) tree.adopter = static_cast<uint32_t>(getpid());
  return sources::processes_by_proc(tree);
}

// A pattern narrows the sources that it names, or that have a counter of its name.
void narrow(OpenSource& open, const std::vector<CounterPattern>& patterns) {
  const sources::Catalogue& catalogue = open.source->catalogue();
  for (const CounterPattern& pattern : patterns) {
    const auto fits = [&](const sources::Counter& counter) {
      return pattern.matches_counter(catalogue.pmu, counter.name);
    };
    if (std::ranges::any_of(catalogue.counters, fits)) open.patterns.push_back(pattern);
  }
}

}  // namespace

bool OpenSource::wants(const sources::Counter& counter, std::string_view instance) const {
  const auto is_device = [&](const std::string& glob) {
    return sources::matches_glob(glob, instance);
  };
  const auto fits = [&](const CounterPattern& pattern) {
    return pattern.matches_counter(source->catalogue().pmu, counter.name) &&
           pattern.matches_device(instance);
  };
  const Words& defaults = source->catalogue().defaults;
  const bool by_default = defaults.empty() || std::ranges::count(defaults, counter.name) != 0;
  // A counter that was named with its device is wanted whatever devices are listed.
  const auto names_it = [&](const CounterPattern& pattern) {
    return pattern.device != "*" && fits(pattern);
  };
  return std::ranges::any_of(patterns, names_it) ||
         ((settings.devices.empty() || std::ranges::any_of(settings.devices, is_device)) &&
          (patterns.empty() ? by_default : std::ranges::any_of(patterns, fits)));
}

void OpenSource::select_wanted() const {
  const sources::Catalogue& catalogue = source->catalogue();
  std::vector<sources::Selection> selections;
  for (uint32_t device = 0; device < catalogue.devices.size(); ++device) {
    for (const sources::Counter& counter : catalogue.counters) {
      const bool has_it =
          counter.devices.empty() || std::ranges::count(counter.devices, device) != 0;
      if (has_it && wants(counter, catalogue.devices[device]))
        selections.push_back({counter.id, 0, device});
    }
  }
  source->select(selections);
}

void check_counters(const config::Settings& settings) {
  for (const std::string& text : settings.counters) static_cast<void>(CounterPattern(text));
}

std::vector<OpenSource> open_sources(const config::Settings& settings,
                                     const std::vector<uint32_t>& job,
                                     const sources::OnWakeup& on_wakeup) {
  const std::vector<CounterPattern> patterns(settings.counters.begin(), settings.counters.end());
  std::vector<OpenSource> all;
  const auto add = [&](const char* name, const config::SourceSettings& own,
                       const MakeSource& make) {
    OpenSource& open = all.emplace_back();
    open.name = name;
    open.settings = own;
    try {
      if (!own.enabled) throw Error("{}", own.why_off);
      open.source = make();
      narrow(open, patterns);
      if (open.source->catalogue().own_interval_ns != 0)
        open.settings = {.interval = kDrainInterval, .own_rate = true, .devices = own.devices};
    } catch (const Error& error) {
      open.note = error.what();
    }
  };
  add("net", settings.network, [] { return sources::network(); });
  add("ethtool", settings.ethtool, sources::ethtool);
  add("rdma", settings.rdma, [] { return sources::rdma(); });
  add("disk", settings.disk, [&] { return sources::disks(settings.disk.devices); });
  add("system", settings.system, [] { return sources::system(); });
  add("process", settings.process,
      [&] { return open_processes(settings, job, on_wakeup, all.back()); });
  for (const GpuSource& gpu : gpu_sources(settings)) add(gpu.name, gpu.settings, gpu.make);
  add("uncore", settings.uncore, [&] { return sources::uncore(settings.uncore_events); });
  // Its firmware has nothing new any sooner.
  config::SourceSettings hsmp = settings.uncore;
  if (!hsmp.own_rate) hsmp.interval = std::chrono::milliseconds(100);
  add("hsmp", hsmp, [] { return sources::hsmp(); });
  for (const CounterPattern& pattern : patterns) {
    const auto uses = [&](const OpenSource& open) {
      return std::ranges::count(open.patterns, pattern.text, &CounterPattern::text) != 0;
    };
    if (std::ranges::none_of(all, uses))
      add(pattern.text.c_str(), {}, []() -> std::unique_ptr<Source> {
        throw Error("no source here has such a counter; see 'perf weave list'");
      });
  }
  return all;
}

}  // namespace weave::session
