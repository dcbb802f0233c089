#include "sources/pmu_event.h"

#include <linux/perf_event.h>

#include "base/error.h"
#include "base/file.h"
#include "sources/counter_pattern.h"

#ifdef WEAVE_LIBPERF
extern "C" {
#include <perf/cpumap.h>
#include <perf/evsel.h>
}
#endif

namespace weave::sources {
namespace {

constexpr std::string_view kConfigs[] = {"config", "config1", "config2"};

// A format such as "config:0-7,32-35" takes the value's bits from the lowest up.
void place(std::string_view format, uint64_t value, std::array<uint64_t, 3>& config,
           const std::string& what) {
  const auto* word = std::ranges::find(kConfigs, take_until(format, ':'));
  if (word == std::end(kConfigs)) throw Error("{} is not a term of this PMU", what);
  for (const int bit : parse_cpu_list(format)) {
    uint64_t& field = config[static_cast<size_t>(word - kConfigs)];
    field = (field & ~(uint64_t{1} << bit % 64)) | (value & 1) << bit % 64;
    value >>= 1;
  }
  if (value != 0) throw Error("{} does not fit its bits", what);
}

}  // namespace

std::vector<int> parse_cpu_list(std::string_view text) {
  constexpr int kMost = 1 << 16;
  std::vector<int> all;
  for (const std::string& part : split(text, ",\n")) {
    std::string_view last = part;
    const int first = to_number<int>(take_until(last, '-')).value_or(kMost);
    for (int number = first; number <= to_number<int>(last).value_or(first) && number < kMost;
         ++number)
      all.push_back(number);
  }
  return all;
}

std::vector<Pmu> Pmu::matching(const std::string& glob, const std::string& root) {
  const std::string all = root + "/sys/bus/event_source/devices/";
  std::vector<Pmu> found;
  for (const std::string& name : list_folder(all)) {
    if (matches_glob(glob, name)) found.push_back({name, all + name, root});
  }
  return found;
}

std::vector<int> Pmu::cpus() const {
  for (const std::string& path : {folder + "/cpumask", folder + "/cpus"}) {
    if (std::vector<int> own = parse_cpu_list(read_value(path)); !own.empty()) return own;
  }
  return parse_cpu_list(read_value(root + "/sys/devices/system/cpu/online"));
}

bool Pmu::has_event(const std::string& event) const {
  return !read_value(folder + "/events/" + event).empty();
}

PmuEvent::PmuEvent(const Pmu& pmu, std::string_view terms)
    : type(to_number<uint32_t>(read_value(pmu.folder + "/type")).value_or(UINT32_MAX)) {
  Words all;
  for (const std::string& term : split(terms, ",")) {
    const std::string path = fmt::format("{}/events/{}", pmu.folder, term);
    const Words inner = split(read_value(path), ",");
    all.insert(all.end(), inner.begin(), inner.end());
    if (inner.empty()) all.push_back(term);
    if (const double named = strtod(read_value(path + ".scale").c_str(), nullptr); named > 0)
      scale = named;
    if (!inner.empty()) unit = read_value(path + ".unit");
  }
  for (const std::string& term : all) {
    std::string_view text = term;
    const std::string name(take_until(text, '='));
    const auto value = text.empty()             ? 1
                       : text.starts_with("0x") ? to_number(text.substr(2), 16)
                                                : to_number(text);
    const std::string what = fmt::format("{}/{}/", pmu.name, term);
    if (!value) throw Error("{} has no number", what);
    place(std::ranges::count(kConfigs, name) != 0
              ? name + ":0-63"
              : read_value(fmt::format("{}/format/{}", pmu.folder, name)),
          *value, config, what);
  }
}

std::optional<long double> Extrapolator::add(uint64_t value, uint64_t enabled, uint64_t running) {
  constexpr uint64_t kPatienceNs = 1'000'000'000;
  if (running == running_) {
    if (enabled - enabled_ >= kPatienceNs) return std::nullopt;
    return shown_ = std::max(shown_, total_ + rate_ * (enabled - enabled_));
  }
  // After so long, what it counts now says nothing of then.
  const uint64_t stretch = enabled - enabled_ - (running - running_) < kPatienceNs ||
                                   8 * (running - running_) > enabled - enabled_
                               ? enabled - enabled_
                               : running - running_;
  rate_ = static_cast<long double>(value - value_) / (running - running_);
  total_ += static_cast<long double>(value - value_) * stretch / (running - running_);
  std::tie(value_, enabled_, running_) = std::tie(value, enabled, running);
  return shown_ = std::max(shown_, total_);
}

#ifdef WEAVE_LIBPERF

PmuCounter::PmuCounter(const PmuEvent& event, int cpu, const std::string& name)
    : evsel_(nullptr, [](perf_evsel* evsel) {
        perf_evsel__close(evsel);
        perf_evsel__delete(evsel);
      }) {
  perf_event_attr attr{};
  attr.type = event.type;
  attr.size = sizeof attr;
  attr.config = event.config[0];
  attr.config1 = event.config[1];
  attr.config2 = event.config[2];
  attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
  evsel_.reset(perf_evsel__new(&attr));
  const std::unique_ptr<perf_cpu_map, void (*)(perf_cpu_map*)> cpus(
      perf_cpu_map__new(std::to_string(cpu).c_str()), perf_cpu_map__put);
  if (!evsel_ || !cpus) throw std::bad_alloc();
  const int error = -perf_evsel__open(evsel_.get(), cpus.get(), nullptr);
  if (error == EACCES || error == EPERM)
    throw Error("no permission to count {}; use sudo, or sysctl kernel.perf_event_paranoid=0",
                name);
  if (error != 0) throw Error("cannot count {}: {}", name, strerror(error));
}

std::optional<long double> PmuCounter::read() {
  perf_counts_values counts{};
  if (perf_evsel__read(evsel_.get(), 0, 0, &counts) != 0) return std::nullopt;
  return extrapolator_.add(counts.val, counts.ena, counts.run);
}

#else

PmuCounter::PmuCounter(const PmuEvent& /*event*/, int /*cpu*/, const std::string& name)
    : evsel_(nullptr, nullptr) {
  throw Error("cannot count {}: this build lacks libperf", name);
}

std::optional<long double> PmuCounter::read() { return std::nullopt; }

#endif

}  // namespace weave::sources
