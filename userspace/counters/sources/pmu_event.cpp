#include "counters/sources/pmu_event.h"

#include <linux/perf_event.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <new>
#include <set>

#include "base/error.h"
#include "base/file.h"
#include "base/glob.h"
#include "base/strings.h"

#ifdef WEAVE_LIBPERF
extern "C" {
#include <perf/cpumap.h>
#include <perf/evsel.h>
}
#endif

namespace weave::sources {
namespace {

constexpr std::string_view kConfigNames[] = {"config", "config1", "config2"};

// Returns the index into PmuEvent::config, or nothing for another name.
std::optional<size_t> config_index(std::string_view name) {
  for (size_t i = 0; i < std::size(kConfigNames); ++i) {
    if (name == kConfigNames[i]) return i;
  }
  return std::nullopt;
}

// A term is NAME=DECIMAL, NAME=0xHEX, or NAME alone, which means NAME=1.
std::optional<uint64_t> parse_term_value(std::string_view text) {
  if (text.empty()) return 1;
  return text.starts_with("0x") ? to_number(text.substr(2), 16) : to_number(text);
}

// sysfs has a format for each term, such as "config:0-7,32-35". It lists the bits that take the
// value, starting with the value's lowest bit.
void encode_term(const Pmu& pmu, const std::string& term, std::array<uint64_t, 3>& config) {
  std::string_view rest = term;
  const std::string_view name = take_until(rest, '=');
  std::optional<uint64_t> value = parse_term_value(rest);
  if (!value) throw Error("{}/{}/ has no number", pmu.name, term);

  const std::string format = config_index(name)
                                 ? fmt::format("{}:0-63", name)
                                 : read_value(fmt::format("{}/format/{}", pmu.folder, name));
  std::string_view bits = format;
  const std::optional<size_t> index = config_index(take_until(bits, ':'));
  if (!index) {
    throw Error("sysfs has no event or term '{}' for {}. {}", name, pmu.name, kOnlySysfsNames);
  }
  for (const int bit : parse_number_list(bits)) {
    uint64_t& field = config[*index];
    field = (field & ~(uint64_t{1} << bit % 64)) | (*value & 1) << bit % 64;
    *value >>= 1;
  }
  if (*value != 0) throw Error("{}/{}/ does not fit its bits", pmu.name, term);
}

}  // namespace

std::vector<int> parse_number_list(std::string_view text) {
  constexpr int kLimit = 1 << 16;  // This keeps a malformed list from filling the memory.
  std::vector<int> numbers;
  for (std::string_view range : split(text, ",\n")) {
    const int first = to_number<int>(take_until(range, '-')).value_or(kLimit);
    const int last = to_number<int>(range).value_or(first);
    for (int number = first; number <= last && number < kLimit; ++number) numbers.push_back(number);
  }
  return numbers;
}

// Arm's firmware gives sockets arbitrary ids, such as 36 and 2364, so we number them in order.
std::map<int, unsigned> sockets_of_cpus(const std::string& root) {
  std::map<int, unsigned> sockets;
  std::set<unsigned> ids;
  for (const int cpu : parse_number_list(read_value(root + "/sys/devices/system/cpu/online"))) {
    const std::string path =
        fmt::format("{}/sys/devices/system/cpu/cpu{}/topology/physical_package_id", root, cpu);
    sockets[cpu] = to_number<unsigned>(read_value(path)).value_or(0);
    ids.insert(sockets[cpu]);
  }
  for (auto& [cpu, socket] : sockets)
    socket = static_cast<unsigned>(std::distance(ids.begin(), ids.find(socket)));
  return sockets;
}

size_t count_sockets(const std::string& root) {
  size_t count = 0;
  for (const auto& [cpu, socket] : sockets_of_cpus(root))
    count = std::max<size_t>(count, socket + 1);
  return count;
}

std::vector<Pmu> Pmu::matching(const std::string& glob, const std::string& root) {
  const std::string devices = root + "/sys/bus/event_source/devices/";
  std::vector<Pmu> found;
  for (const std::string& name : list_folder(devices)) {
    if (matches_glob(glob, name))
      found.push_back({.name = name, .folder = devices + name, .root = root});
  }
  return found;
}

std::vector<int> Pmu::cpus() const {
  for (const std::string& path : {folder + "/cpumask", folder + "/cpus"}) {
    if (std::vector<int> own = parse_number_list(read_value(path)); !own.empty()) return own;
  }
  return parse_number_list(read_value(root + "/sys/devices/system/cpu/online"));
}

bool Pmu::has_event(const std::string& event) const {
  return !read_value(folder + "/events/" + event).empty();
}

PmuEvent::PmuEvent(const Pmu& pmu, std::string_view terms)
    : type(to_number<uint32_t>(read_value(pmu.folder + "/type")).value_or(UINT32_MAX)) {
  for (const std::string& term : split(terms, ",")) {
    // A term may be the name of an event, whose file holds the terms that it stands for.
    const std::string path = fmt::format("{}/events/{}", pmu.folder, term);
    const std::vector<std::string> expansion = split(read_value(path), ",");
    for (const std::string& inner_term : expansion) encode_term(pmu, inner_term, config);
    if (expansion.empty()) {
      encode_term(pmu, term, config);
    } else {
      unit = read_value(path + ".unit");
    }
    if (const double own_scale = strtod(read_value(path + ".scale").c_str(), nullptr);
        own_scale > 0)
      scale = own_scale;
  }
}

std::optional<long double> Extrapolator::add(uint64_t count, uint64_t enabled_ns,
                                             uint64_t running_ns) {
  constexpr uint64_t kLongestGuessNs = 1'000'000'000;
  constexpr uint64_t kLargestFactor = 8;
  const uint64_t enabled = enabled_ns - enabled_ns_, running = running_ns - running_ns_;
  if (running == 0) {
    if (enabled >= kLongestGuessNs) return std::nullopt;
    return reported_ = std::max(reported_, total_ + rate_ * enabled);
  }
  // If the event was out for a second or more, and ran for only a small part of the time, its rate
  // says little about the rest. We then take its count as it is.
  const bool can_scale = enabled - running < kLongestGuessNs || kLargestFactor * running > enabled;
  const auto increase = static_cast<long double>(count - count_);
  rate_ = increase / running;
  total_ += increase * (can_scale ? enabled : running) / running;
  count_ = count;
  enabled_ns_ = enabled_ns;
  running_ns_ = running_ns;
  return reported_ = std::max(reported_, total_);
}

#ifdef WEAVE_LIBPERF

// The constructor delegates, so that the destructor runs if it throws.
PmuCounter::PmuCounter(const PmuEvent& event, int cpu, const std::string& name) : PmuCounter() {
  perf_event_attr attr{};
  attr.type = event.type;
  attr.size = sizeof attr;
  attr.config = event.config[0];
  attr.config1 = event.config[1];
  attr.config2 = event.config[2];
  attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
  evsel_ = perf_evsel__new(&attr);
  if (evsel_ == nullptr) throw std::bad_alloc();
  perf_cpu_map* cpus = perf_cpu_map__new(std::to_string(cpu).c_str());
  if (cpus == nullptr) throw std::bad_alloc();
  const int error = -perf_evsel__open(evsel_, cpus, nullptr);
  perf_cpu_map__put(cpus);
  if (error == EACCES || error == EPERM)
    throw Error("no permission to count {}; use sudo, or sysctl kernel.perf_event_paranoid=0",
                name);
  if (error != 0) throw Error("cannot count {}: {}", name, strerror(error));
}

PmuCounter::~PmuCounter() {
  if (evsel_ == nullptr) return;
  perf_evsel__close(evsel_);
  perf_evsel__delete(evsel_);
}

std::optional<long double> PmuCounter::read() {
  perf_counts_values counts{};
  if (perf_evsel__read(evsel_, 0, 0, &counts) != 0) return std::nullopt;
  return extrapolator_.add(counts.val, counts.ena, counts.run);
}

#else

PmuCounter::PmuCounter(const PmuEvent& /*event*/, int /*cpu*/, const std::string& name) {
  throw Error("cannot count {}: this build lacks libperf", name);
}

PmuCounter::~PmuCounter() = default;

std::optional<long double> PmuCounter::read() { return std::nullopt; }

#endif

}  // namespace weave::sources
