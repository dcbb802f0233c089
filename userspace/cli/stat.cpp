#include <poll.h>

#include "cli/verbs.h"
#include "export/csv.h"
#include "export/json.h"
#include "export/page.h"
#include "session/meter.h"
#include "session/signals.h"
#include "session/workload.h"

namespace weave::cli {
namespace {

using Clock = std::chrono::steady_clock;
using session::OpenSource;

bool has(const Words& words, std::string_view word) { return std::ranges::count(words, word) != 0; }

std::string why_absent(const std::string& group, const std::vector<OpenSource>& all) {
  const bool is_uncore = group != "gpu" && group != "net" && group != "disk";
  Words reasons;
  for (const OpenSource& open : all) {
    const bool is_gpu = open.name.find("gpu") != std::string::npos || open.name == "nvml";
    if (open.name != (is_uncore ? "uncore" : group) && !(group == "gpu" && is_gpu)) continue;
    const std::string why = open.source ? open.source->caveat() : open.note;
    if (!why.empty()) reasons.push_back(why);
  }
  return reasons.empty() ? "not counted on this machine; 'perf weave doctor' says why"
                         : join(reasons, "; ");
}

// Narrows each source to the groups, so that no other counter competes for the hardware.
std::vector<OpenSource> open_groups(const StatOptions& options, const Words& groups,
                                    Warnings& warnings) {
  config::Settings settings;
  settings.ethtool.enabled = settings.rdma.enabled = settings.system.enabled =
      settings.process.enabled = false;
  settings.gpu.enabled = has(groups, "gpu");
  settings.uncore_events = options.events;
  settings.gpu_metrics = options.gpu_metrics;
  std::vector<OpenSource> all = session::open_sources(settings, {});
  Words found;
  for (OpenSource& open : all) {
    if (open.name == "uncore" && !open.source && !options.events.empty())
      throw Error("{}", open.note);
    if (!open.source) continue;
    const sources::Catalogue& catalogue = open.source->catalogue();
    for (const sources::Counter& counter : catalogue.counters) {
      const std::string group(sources::group_of(catalogue.pmu, counter.name));
      if ((group != "event" && !has(groups, group)) ||
          (!catalogue.defaults.empty() && !has(catalogue.defaults, counter.name)))
        continue;
      open.patterns.emplace_back(counter.name);
      found.push_back(group);
    }
  }
  std::map<std::string, Words> absent;
  for (const std::string& group : groups) {
    if (!has(found, group)) absent[why_absent(group, all)].push_back(group);
  }
  for (const auto& [why, names] : absent)
    warnings.push_back(fmt::format("no {}: {}", join(names, ", "), why));
  std::erase_if(all, [](const OpenSource& open) { return open.patterns.empty(); });
  if (all.empty()) throw Error("{}", join(warnings, "; "));
  return all;
}

std::string render(const StatOptions& options, std::vector<sources::Metric> metrics, double seconds,
                   bool is_total, const Warnings& warnings) {
  if (options.json) return output::to_json(metrics, seconds, is_total, warnings);
  if (options.csv) {
    std::string text;
    for (const sources::Metric& m : metrics) {
      text += fmt::format(
          "{:.6f},{},{},{},{},{},{},{},{}\n", seconds, is_total ? "total" : "interval", m.group,
          output::csv_cell(m.name), output::csv_cell(m.instance), m.value, output::csv_cell(m.unit),
          m.total ? fmt::format("{}", *m.total) : "", output::csv_cell(m.total_unit));
    }
    return text;
  }
  std::erase_if(metrics, [](const sources::Metric& m) {
    return m.value == 0 && (m.group == "net" || m.group == "disk");
  });
  const output::TextOptions layout = {output::terminal_width(), 0};
  output::Page page(layout);
  const std::string title = fmt::format("{} {:.3f} s", is_total ? "In all," : "At", seconds);
  output::add_metrics(page, title, metrics);
  return metrics.empty() ? "\n" + title + ": nothing moved\n" : page.text;
}

}  // namespace

int stat(const StatOptions& options, const Words& command) {
  const Words& groups =
      options.groups.empty() && options.events.empty() ? sources::kMetricGroups : options.groups;
  signal(SIGCHLD, SIG_DFL);
  const session::Signals signals({SIGCHLD, SIGINT, SIGTERM, SIGHUP});
  std::optional<session::Workload> workload;
  if (!command.empty()) workload.emplace(command, std::nullopt, signals.mask_before);
  Warnings warnings;
  session::Meter meter(open_groups(options, groups, warnings));
  print(options.csv ? "seconds,row,group,metric,of,mean,unit,total,total_unit\n" : "", warnings);

  const Clock::time_point start = Clock::now();
  const auto seconds = [&] { return std::chrono::duration<double>(Clock::now() - start).count(); };
  if (workload && !workload->release()) return workload->reap();
  const std::chrono::milliseconds interval(options.interval_ms);
  for (auto next = start + interval; !workload || !workload->has_ended();) {
    pollfd readable = {signals.fd.get(), POLLIN, 0};
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(next - Clock::now()).count();
    poll(&readable, 1,
         options.interval_ms == 0 ? -1 : static_cast<int>(std::max<int64_t>(left, 0)));
    signalfd_siginfo info{};
    if (read(signals.fd.get(), &info, sizeof info) == sizeof info && info.ssi_signo != SIGCHLD) {
      if (!workload) break;
      // The terminal's signals have reached the command already.
      if (info.ssi_code != SI_KERNEL) kill(workload->pid(), static_cast<int>(info.ssi_signo));
    }
    if (options.interval_ms == 0 || Clock::now() < next) continue;
    const double now = seconds();
    print(render(options, derive_metrics(meter.take_interval(), groups), now, false, {}), {});
    while (next <= Clock::now()) next += interval;
  }

  const double elapsed = seconds();
  const std::vector<sources::Metric> metrics = derive_metrics(meter.totals(), groups);
  const Warnings late = meter.warnings();
  if (metrics.empty())
    throw Error("nothing could be counted{}{}", late.empty() ? "" : ": ", join(late, "; "));
  warnings.insert(warnings.end(), late.begin(), late.end());
  print(render(options, metrics, elapsed, true, warnings), late);
  return workload ? workload->reap() : 0;
}

}  // namespace weave::cli
