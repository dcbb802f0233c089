#include "counters/provider.h"

#include <fcntl.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <cerrno>
#include <string>

#include "base/error.h"
#include "uapi/weave_provide.h"

namespace weave::counters {
namespace {

constexpr const char* kDevice = "/dev/" WEAVE_PROVIDE_DEVICE;

Fd open_device() {
  Fd fd(open(kDevice, O_RDWR | O_CLOEXEC));
  if (fd) return fd;
  if (errno == ENOENT || errno == ENODEV || errno == ENXIO) {
    throw Error("{} is missing: the module is not loaded. Run 'sudo modprobe weave_pmu'.", kDevice);
  }
  if (errno == EACCES || errno == EPERM) {
    throw Error("{}: providing counters needs CAP_SYS_ADMIN. Run this as root.", kDevice);
  }
  throw system_error(kDevice);
}

template <size_t Size>
void set_name(char (&field)[Size], const std::string& name) {
  if (name.size() >= Size) throw Error("the name '{}' is over {} bytes long", name, Size - 1);
  name.copy(field, Size - 1);
}

template <class T, size_t Size>
void set_array(T (&field)[Size], const std::vector<T>& values, const char* what) {
  if (values.size() > Size) throw Error("a PMU can have at most {} {}", Size, what);
  std::copy(values.begin(), values.end(), field);
}

weave_counter_decl declaration_of(const catalog::Counter& counter) {
  weave_counter_decl decl{};
  decl.id = counter.id;
  decl.kind = counter.kind == catalog::Kind::kGauge ? WEAVE_KIND_GAUGE : WEAVE_KIND_COUNTER;
  decl.block = counter.block;
  decl.exponent = counter.exponent;
  set_array(decl.term_max, counter.term_max, "terms");
  set_name(decl.name, counter.name);
  set_name(decl.unit, counter.unit);
  for (const uint32_t device : counter.devices) decl.devices |= 1ULL << device % WEAVE_MAX_DEVICES;
  return decl;
}

weave_term_decl declaration_of(const catalog::Term& term) {
  weave_term_decl decl{};
  set_name(decl.name, term.name);
  decl.shift = term.shift;
  decl.bits = term.bits;
  return decl;
}

weave_reading to_abi(const sources::Reading& reading) {
  return {.time = reading.time,
          .value = reading.value.value_or(0),
          .config1 = reading.of.config1,
          .id = reading.of.id,
          .device = static_cast<uint16_t>(reading.of.device),
          .flags = static_cast<uint16_t>(reading.value ? 0 : WEAVE_READING_FAILED)};
}

// Explains the errno with which the module refused a declaration.
Error declaration_error(const std::string& pmu) {
  if (errno == EBUSY) {
    return Error(
        "{} is in use: another 'perf weave serve' feeds it, or perf has it open and one of the "
        "two providers is simulated. End that one first.",
        pmu);
  }
  if (errno == EEXIST) {
    return Error("{} was declared with other events or terms. Reload weave_pmu to clear it.", pmu);
  }
  return system_error("the module refused " + pmu);
}

}  // namespace

Provider::Provider(const catalog::Catalog& catalog, std::chrono::milliseconds timeout)
    : device_(open_device()) {
  std::vector<weave_device_decl> devices(catalog.devices.size());
  for (size_t i = 0; i < devices.size(); ++i) set_name(devices[i].name, catalog.devices[i]);
  std::vector<weave_counter_decl> counters(catalog.counters.size());
  for (size_t i = 0; i < counters.size(); ++i) counters[i] = declaration_of(catalog.counters[i]);
  std::vector<weave_term_decl> terms(catalog.terms.size());
  for (size_t i = 0; i < terms.size(); ++i) terms[i] = declaration_of(catalog.terms[i]);

  weave_pmu_decl decl{};
  set_name(decl.name, catalog.pmu);
  set_name(decl.device_term, catalog.device_term);
  set_array(decl.terms, terms, "terms");
  set_array(decl.block_slots, catalog.block_slots, "blocks");
  decl.flags = catalog.simulated ? WEAVE_PMU_SIMULATED : 0;
  decl.timeout_ms = static_cast<uint32_t>(timeout.count());
  decl.nr_devices = static_cast<uint32_t>(devices.size());
  decl.nr_counters = static_cast<uint32_t>(counters.size());
  decl.nr_terms = static_cast<uint32_t>(terms.size());
  decl.devices = reinterpret_cast<uintptr_t>(devices.data());
  decl.counters = reinterpret_cast<uintptr_t>(counters.data());
  if (ioctl(fd(), WEAVE_IOC_DECLARE, &decl) != 0) throw declaration_error(catalog.pmu);
}

std::vector<sources::CounterRef> Provider::wanted() {
  weave_wanted_set set{};
  if (ioctl(fd(), WEAVE_IOC_WANTED, &set) != 0) throw system_error(kDevice);
  std::vector<sources::CounterRef> counters;
  for (const weave_wanted& wanted : std::span(set.wanted).first(set.count)) {
    for (uint16_t device = 0; device < WEAVE_MAX_DEVICES; ++device) {
      if ((wanted.devices >> device & 1) != 0) {
        counters.push_back({.id = wanted.id, .config1 = wanted.config1, .device = device});
      }
    }
  }
  return counters;
}

void Provider::push(std::span<const sources::Reading> readings) {
  while (!readings.empty()) {
    std::vector<weave_reading> batch(std::min<size_t>(readings.size(), WEAVE_MAX_READINGS));
    for (size_t i = 0; i < batch.size(); ++i) batch[i] = to_abi(readings[i]);
    const weave_push push{.count = static_cast<uint32_t>(batch.size()),
                          .reserved = 0,
                          .readings = reinterpret_cast<uintptr_t>(batch.data())};
    if (ioctl(fd(), WEAVE_IOC_PUSH, &push) != 0) throw system_error("the module refused readings");
    readings = readings.subspan(batch.size());
  }
}

}  // namespace weave::counters
