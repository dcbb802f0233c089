#include "session/meter.h"

#include <cmath>

namespace weave::session {
namespace {

using namespace std::chrono_literals;

// Gauges are averaged over readings this far apart.
constexpr auto kPoll = 100ms;
constexpr auto kLongWait = 5s;

}  // namespace

Meter::Meter(std::vector<OpenSource> sources) {
  for (OpenSource& open : sources) {
    Worker& worker = workers_.emplace_back(Worker{std::move(open)});
    worker.thread = std::thread([this, &worker] { run(worker); });
  }
  // The first starts the hardware, which takes some sources much longer than others.
  read_all(kLongWait);
  const auto lock = read_all(kLongWait);
  for (Worker& worker : workers_) {
    for (auto& [key, series] : worker.series) series.interval = series.whole = {};
  }
}

Meter::~Meter() {
  {
    const std::lock_guard lock(mutex_);
    ending_ = true;
  }
  changed_.notify_all();
  for (Worker& worker : workers_) worker.thread.join();
}

void Meter::run(Worker& worker) {
  std::vector<sources::Reading> readings;
  bool selected = false;
  std::unique_lock lock(mutex_);
  while (!ending_) {
    const uint64_t question = asked_;
    std::string error;
    lock.unlock();
    readings.clear();
    try {
      if (!selected) worker.open.select_wanted();
      selected = true;
      worker.open.source->read(readings);
    } catch (const Error& failure) {
      error = failure.what();
    }
    lock.lock();
    for (const sources::Reading& reading : readings) add(worker, reading);
    if (!error.empty()) {
      worker.error = error;
      for (auto& [key, series] : worker.series) series.value.reset();
    }
    worker.answered = question;
    changed_.notify_all();
    changed_.wait_for(lock, kPoll, [&] { return ending_ || asked_ != question; });
  }
}

void Meter::add(Worker& worker, const sources::Reading& reading) {
  const sources::Catalogue& catalogue = worker.open.source->catalogue();
  const auto [entry, is_new] = worker.series.try_emplace({reading.of.device, reading.of.id});
  Series& series = entry->second;
  if (is_new) {
    const sources::Counter& counter = *catalogue.find(reading.of.id);
    const std::string instance(catalogue.devices.empty() ? reading.instance
                                                         : catalogue.devices[reading.of.device]);
    series.about = {catalogue.pmu,
                    counter.name,
                    instance + (catalogue.simulated ? " (simulated)" : ""),
                    counter.unit,
                    counter.kind == sources::Kind::kGauge,
                    0,
                    0,
                    0};
    series.scale = std::pow(10.0, counter.exponent);
    series.wanted = worker.open.wants(counter, instance);
  }
  const bool was_reset = reading.value < series.value && !series.about.gauge;
  if (!reading.value || was_reset) series.has_gaps = true;
  if (reading.value && series.value && !was_reset && reading.time > series.time) {
    const uint64_t ns = reading.time - series.time;
    for (Sum* sum : {&series.interval, &series.whole}) {
      sum->amount += series.about.gauge ? static_cast<long double>(*reading.value) * ns
                                        : *reading.value - *series.value;
      sum->ns += ns;
    }
  }
  series.value = reading.value;
  series.time = reading.time;
}

std::unique_lock<std::mutex> Meter::read_all(std::chrono::milliseconds patience) {
  std::unique_lock lock(mutex_);
  ++asked_;
  changed_.notify_all();
  changed_.wait_for(lock, patience, [&] {
    return std::ranges::all_of(workers_,
                               [&](const Worker& worker) { return worker.answered == asked_; });
  });
  return lock;
}

std::vector<sources::Total> Meter::collect(Sum Series::*which) {
  std::vector<sources::Total> all;
  for (Worker& worker : workers_) {
    for (auto& [key, series] : worker.series) {
      const Sum sum = series.*which;
      series.interval = {};
      if (!series.wanted || sum.ns == 0) continue;
      sources::Total& total = all.emplace_back(series.about);
      const double amount = static_cast<double>(sum.amount) * series.scale;
      total.seconds = static_cast<double>(sum.ns) / 1e9;
      total.increase = total.gauge ? 0 : amount;
      total.mean = amount / (total.gauge ? static_cast<double>(sum.ns) : total.seconds);
    }
  }
  return all;
}

std::vector<sources::Total> Meter::take_interval() {
  const auto lock = read_all(20ms);
  return collect(&Series::interval);
}

std::vector<sources::Total> Meter::totals() {
  const auto lock = read_all(kLongWait);
  return collect(&Series::whole);
}

Warnings Meter::warnings() {
  const std::lock_guard lock(mutex_);
  Warnings all;
  for (const Worker& worker : workers_) {
    if (!worker.error.empty()) all.push_back(fmt::format("{}: {}", worker.open.name, worker.error));
    for (const auto& [key, series] : worker.series) {
      if (series.wanted && series.has_gaps)
        all.push_back(fmt::format("{} of {} has gaps, which its figures leave out",
                                  series.about.name, series.about.instance));
    }
  }
  return all;
}

}  // namespace weave::session
