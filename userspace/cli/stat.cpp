// `perf weave stat` shows the machine's rates, ratios and watts live, and their totals at the end.
#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <map>
#include <optional>
#include <string_view>
#include <utility>

#include "base/signals.h"
#include "base/strings.h"
#include "catalog/metrics.h"
#include "cli/common_options.h"
#include "cli/perf_signals.h"
#include "cli/print.h"
#include "cli/verbs.h"
#include "config/settings.h"
#include "counters/meter.h"
#include "counters/source_set.h"
#include "counters/sources/uncore_diagnosis.h"
#include "export/csv.h"
#include "record/workload.h"
#include "report/json.h"
#include "report/text_page.h"
#include "report/text_table.h"

namespace weave::cli {
namespace {

using Clock = std::chrono::steady_clock;
using counters::OpenSource;

constexpr int kMillisecondsPerDay = 86'400'000;
constexpr const char* kCsvHeader = "seconds,row,group,metric,of,mean,unit,total,total_unit\n";

bool contains(const std::vector<std::string>& names, std::string_view name) {
  return std::ranges::count(names, name) != 0;
}

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

bool source_provides(const std::string& source, const std::string& group) {
  if (group == "gpu") return source.find("gpu") != std::string::npos || source == "nvml";
  if (group == "net" || group == "disk") return source == group;
  return source == "uncore";
}

// Each vendor has its own link, so every machine lacks most of these.
bool is_vendors_link(const std::string& group) {
  return group == "xgmi" || group == "upi" || group == "c2c";
}

std::string why_absent(const std::string& group, const std::vector<OpenSource>& sources) {
  std::vector<std::string> reasons;
  for (const OpenSource& open : sources) {
    if (!source_provides(open.name, group)) continue;
    if (open.name == "uncore" && open.source)
      return sources::why_no_group(sources::CpuModel::find(), group);
    const std::string reason = open.source ? open.source->caveat() : open.note;
    if (!reason.empty()) reasons.push_back(reason);
  }
  return reasons.empty() ? "not counted on this machine; 'perf weave doctor' says why"
                         : join(reasons, "; ");
}

// Groups that are absent for the same reason share one warning.
Warnings absence_warnings(const std::vector<std::string>& groups,
                          const std::vector<std::string>& found_groups,
                          const std::vector<OpenSource>& sources) {
  std::map<std::string, std::vector<std::string>> groups_by_reason;
  for (const std::string& group : groups) {
    if (!contains(found_groups, group))
      groups_by_reason[why_absent(group, sources)].push_back(group);
  }
  Warnings warnings;
  for (const auto& [reason, absent] : groups_by_reason)
    warnings.push_back(fmt::format("no {}: {}", join(absent, ", "), reason));
  return warnings;
}

// Narrows a source to the counters of the groups, so that no other counter competes with them for
// the hardware. Appends the group of each counter that it keeps to `found_groups`.
void select_counters(OpenSource& open, const std::vector<std::string>& groups,
                     std::vector<std::string>& found_groups) {
  const catalog::Catalog& catalog = open.source->catalog();
  for (const catalog::Counter& counter : catalog.counters) {
    const std::string group(catalog::group_of(catalog.pmu, counter.name));
    // The group "event" holds what the user has named with -e.
    const bool is_wanted = group == "event" || contains(groups, group);
    const bool is_default = catalog.defaults.empty() || contains(catalog.defaults, counter.name);
    if (!is_wanted || !is_default) continue;
    open.patterns.emplace_back(counter.name);
    found_groups.push_back(group);
  }
}

// The metrics of one interval, or of the whole run.
struct Snapshot {
  std::vector<catalog::Metric> metrics;
  double seconds;  // The time from the start of counting to the end of the interval.
  bool is_total;
};

std::string to_csv(const Snapshot& snapshot) {
  using exporters::csv_cell;
  std::string text;
  for (const catalog::Metric& metric : snapshot.metrics) {
    text += fmt::format("{:.6f},{},{},{},{},{},{},{},{}\n", snapshot.seconds,
                        snapshot.is_total ? "total" : "interval", metric.group,
                        csv_cell(metric.name), csv_cell(metric.instance), metric.value,
                        csv_cell(metric.unit), metric.total ? fmt::format("{}", *metric.total) : "",
                        csv_cell(metric.total_unit));
  }
  return text;
}

std::string to_text(const Snapshot& snapshot) {
  // A machine may have dozens of idle interfaces and disks, which would crowd out the rest.
  std::vector<catalog::Metric> shown;
  for (const catalog::Metric& metric : snapshot.metrics) {
    const bool is_idle_device =
        metric.value == 0 && (metric.group == "net" || metric.group == "disk");
    if (!is_idle_device) shown.push_back(metric);
  }
  const std::string title =
      fmt::format("{} {:.3f} s", snapshot.is_total ? "In all," : "At", snapshot.seconds);
  if (shown.empty()) return "\n" + title + ": nothing moved\n";
  const report::TextOptions layout = {.width = report::terminal_width(), .top = 0};
  report::TextPage page(layout);
  report::add_metrics(page, title, shown);
  return page.text;
}

// Waits for a signal, or until the deadline if there is one. Returns the signal if it asks us to
// stop. SIGCHLD only ends the wait, so that the caller can see whether the command has ended.
std::optional<signalfd_siginfo> wait_for_stop_signal(const Signals& signals,
                                                     std::optional<Clock::time_point> deadline) {
  int timeout_ms = -1;
  if (deadline) {
    const auto remaining = std::chrono::ceil<std::chrono::milliseconds>(*deadline - Clock::now());
    timeout_ms = static_cast<int>(std::max<int64_t>(remaining.count(), 0));
  }
  pollfd readable = {.fd = signals.fd.get(), .events = POLLIN, .revents = 0};
  poll(&readable, 1, timeout_ms);
  signalfd_siginfo info{};
  if (read(signals.fd.get(), &info, sizeof info) != sizeof info || info.ssi_signo == SIGCHLD)
    return std::nullopt;
  return info;
}

class StatVerb final : public Verb {
 public:
  void declare_options(OptionList& options) override {
    options.add("-m,--metrics", groups_, "Groups to show; all by default")
        .comma_separated()
        .one_of(catalog::kMetricGroups)
        .one_word_per_use();
    options
        .add("-I,--interval", interval_ms_, "Milliseconds between tables; 0 for the totals alone")
        .in_range(0, kMillisecondsPerDay)
        .show_default();
    add_counter_options(options, events_, gpu_metrics_);
    Option csv = options.add_flag("--csv", csv_, "Print CSV");
    csv.excludes(options.add_flag("--json", json_, "Print a line of JSON for each table"));
    options.add_command(command_);
    options.set_footer(
        "It counts the whole machine, while CMD runs or until Ctrl-C:\n"
        "  perf weave stat -m memory,power -- CMD [ARGS...]");
  }

  int run() override {
    exit_when_perf_does();
    expected_groups_ = groups_;
    if (groups_.empty() && events_.empty()) {
      expected_groups_ = groups_ = catalog::kMetricGroups;
      std::erase_if(expected_groups_, is_vendors_link);
    }
    // If our parent ignored SIGCHLD, the kernel would discard the command's exit status.
    signal(SIGCHLD, SIG_DFL);
    const Signals signals({SIGCHLD, SIGINT, SIGTERM, SIGHUP});
    // The command is forked before the sources start any thread, and waits until it is released.
    std::optional<record::Workload> workload;
    if (!command_.empty()) workload.emplace(command_, std::nullopt, signals.mask_before);
    Warnings warnings;
    std::vector<OpenSource> sources = open_sources(warnings);
    // A warning's hint may have to run perf, and that time must not be counted.
    print(csv_ ? kCsvHeader : "", warnings);
    counters::Meter meter(std::move(sources));

    const Clock::time_point start = Clock::now();
    if (workload && !workload->release()) return workload->reap();
    print_intervals(meter, start, signals, workload);
    print_totals(meter, seconds_since(start), warnings);
    return workload ? workload->reap() : 0;
  }

 private:
  // Opens the sources that have any of the wanted counters, and says which groups have none.
  std::vector<OpenSource> open_sources(Warnings& warnings) const {
    config::Settings settings;
    settings.ethtool.enabled = false;
    settings.rdma.enabled = false;
    settings.system.enabled = false;
    settings.process.enabled = false;
    settings.gpu.enabled = contains(groups_, "gpu");
    settings.uncore_events = events_;
    settings.gpu_metrics = gpu_metrics_;
    std::vector<OpenSource> sources = counters::open_sources(settings, /*job=*/{});

    std::vector<std::string> found_groups;
    for (OpenSource& open : sources) {
      if (open.source) {
        select_counters(open, groups_, found_groups);
      } else if (open.name == "uncore" && !events_.empty()) {
        throw Error("{}", open.note);  // An event that the user has named must be counted.
      }
    }
    warnings = absence_warnings(expected_groups_, found_groups, sources);
    if (std::string guess = sources::warn_of_guessed_dram_events(sources::CpuModel::find());
        !guess.empty() && contains(found_groups, "memory")) {
      warnings.push_back(std::move(guess));
    }
    std::erase_if(sources, [](const OpenSource& open) { return open.patterns.empty(); });
    if (sources.empty()) throw Error("{}", join(warnings, "; "));
    return sources;
  }

  // Prints each interval until the command ends. With no command, it runs until a signal stops it.
  void print_intervals(counters::Meter& meter, Clock::time_point start, const Signals& signals,
                       const std::optional<record::Workload>& workload) const {
    const std::chrono::milliseconds interval(interval_ms_);
    std::optional<Clock::time_point> next_print;
    if (interval_ms_ != 0) next_print = start + interval;
    while (!workload || !workload->has_ended()) {
      if (const auto stop = wait_for_stop_signal(signals, next_print)) {
        if (!workload) return;
        // A signal from the terminal has reached the command already. Any other is passed on.
        if (stop->ssi_code != SI_KERNEL) kill(workload->pid(), static_cast<int>(stop->ssi_signo));
      }
      if (!next_print || Clock::now() < *next_print) continue;
      const double seconds = seconds_since(start);
      print(render({.metrics = derive_metrics(meter.take_interval(), groups_),
                    .seconds = seconds,
                    .is_total = false},
                   {}));
      // If we have fallen behind, the intervals that were missed are skipped.
      while (*next_print <= Clock::now()) *next_print += interval;
    }
  }

  // The warnings from the start have been printed already, but the last line of JSON repeats them.
  void print_totals(counters::Meter& meter, double seconds, Warnings warnings) const {
    const Snapshot totals = {
        .metrics = derive_metrics(meter.totals(), groups_), .seconds = seconds, .is_total = true};
    const Warnings read_failures = meter.warnings();
    if (totals.metrics.empty()) {
      throw Error("nothing could be counted{}{}", read_failures.empty() ? "" : ": ",
                  join(read_failures, "; "));
    }
    for (const std::string& failure : read_failures) warnings.push_back(failure);
    print(render(totals, warnings), read_failures);
  }

  std::string render(const Snapshot& snapshot, const Warnings& warnings) const {
    if (json_)
      return report::to_json(snapshot.metrics, snapshot.seconds, snapshot.is_total, warnings);
    return csv_ ? to_csv(snapshot) : to_text(snapshot);
  }

  std::vector<std::string> groups_, events_, gpu_metrics_, command_;
  std::vector<std::string> expected_groups_;  // Those whose absence deserves a warning.
  unsigned interval_ms_ = 1000;
  bool csv_ = false;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Verb> make_stat_verb() { return std::make_unique<StatVerb>(); }

}  // namespace weave::cli
