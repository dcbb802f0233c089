// The table of samples.
#include <algorithm>
#include <functional>

#include "base/text.h"
#include "perfdata/reader.h"
#include "perfdata/sample.h"
#include "perfdata/tracepoints.h"
#include "python/tables.h"

namespace weave::python {
namespace {

using perfdata::Event;
using perfdata::Sample;

struct SampleField {
  const char* name;
  uint64_t bits;  // 0 if every sample has it.
  bool is_address;
  uint64_t (*get)(const Sample&);
};

// A pid of -1 is perf's "none".
constexpr SampleField kFields[] = {
    {"time_ns", PERF_SAMPLE_TIME, false, [](const Sample& s) { return s.time; }},
    {"pid", PERF_SAMPLE_TID, false,
     [](const Sample& s) -> uint64_t { return static_cast<int32_t>(s.pid); }},
    {"tid", PERF_SAMPLE_TID, false,
     [](const Sample& s) -> uint64_t { return static_cast<int32_t>(s.tid); }},
    {"cpu", PERF_SAMPLE_CPU, false, [](const Sample& s) -> uint64_t { return s.cpu; }},
    {"period", 0, false, [](const Sample& s) { return s.period; }},
    {"ip", PERF_SAMPLE_IP, true, [](const Sample& s) { return s.ip; }},
    {"addr", PERF_SAMPLE_ADDR, true, [](const Sample& s) { return s.addr; }},
    {"phys_addr", PERF_SAMPLE_PHYS_ADDR, true, [](const Sample& s) { return s.phys_addr; }},
    {"weight", PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT, false,
     [](const Sample& s) { return s.weight; }},
    {"data_src", PERF_SAMPLE_DATA_SRC, true, [](const Sample& s) { return s.data_src; }},
    {"data_page_size", PERF_SAMPLE_DATA_PAGE_SIZE, false,
     [](const Sample& s) { return s.data_page_size; }},
    {"code_page_size", PERF_SAMPLE_CODE_PAGE_SIZE, false,
     [](const Sample& s) { return s.code_page_size; }},
};

class Builder {
 public:
  Builder(const perfdata::Metadata& meta, const std::vector<const Event*>& events,
          bool with_payload, Table& table)
      : table_(table) {
    for (const SampleField& field : kFields) {
      const auto has = [&](const Event* e) {
        return field.bits == 0 || (e->attr.sample_type & field.bits) != 0;
      };
      if (std::ranges::all_of(events, has)) add_number(field.name, field.is_address, field.get);
    }
    if (with_payload && events[0]->attr.type == PERF_TYPE_TRACEPOINT) {
      const auto formats = perfdata::parse_tracepoints(meta.tracing_data);
      if (const auto found = formats.find(events[0]->attr.config); found != formats.end())
        add_payload(found->second);
    }
  }

  void add(const Sample& sample) {
    for (const auto& fill : fillers_) fill(sample);
  }

 private:
  template <class Values, class Get>
  void add_column(std::string name, Get get) {
    fillers_.emplace_back(
        [&values = table_.add<Values>(std::move(name)), get](const Sample& sample) {
          values.push_back(static_cast<typename Values::value_type>(get(sample)));
        });
  }

  template <class Get>
  void add_number(std::string name, bool is_unsigned, Get get) {
    is_unsigned ? add_column<Addresses>(std::move(name), get)
                : add_column<Integers>(std::move(name), get);
  }

  void add_payload(const perfdata::Tracepoint& format) {
    for (const auto& entry : format.fields) {
      if (entry.first.starts_with("common_")) continue;
      const std::string name = "trace_" + entry.first;
      const perfdata::Field field = entry.second;
      if (field.is_number()) {
        add_number(name, !field.is_signed(),
                   [field](const Sample& s) { return field.number(s.raw); });
        continue;
      }
      add_column<Texts>(
          name, [this, field, is_text = format.text_fields.contains(entry.first)](const Sample& s) {
            return is_text ? table_.texts.id(field.text(s.raw))
                           : table_.texts.id(hex(field.bytes(s.raw)));
          });
    }
  }

  Table& table_;
  std::vector<std::function<void(const Sample&)>> fillers_;
};

// In a pass of its own, because an event without samples should not cost the others a column.
std::vector<const Event*> chosen_events(perfdata::Reader& reader,
                                        const std::optional<std::string>& name) {
  std::set<const Event*> sampled;
  reader.read([&](const perfdata::Record& /*record*/,
                  const Event& event) { return sampled.insert(&event), true; },
              [](const perfdata::Record& /*record*/) {});
  std::vector<const Event*> chosen;
  for (const Event& event : reader.meta().events()) {
    if (name ? reader.meta().name_of(event) == *name : sampled.contains(&event))
      chosen.push_back(&event);
  }
  if (name && chosen.empty()) throw Error("{} has no event named {}", reader.name(), *name);
  return chosen;
}

}  // namespace

void read_samples(const std::string& path, const std::optional<std::string>& event, Table& table) {
  perfdata::Reader first_pass(path);
  const std::vector<const Event*> chosen = chosen_events(first_pass, event);
  std::map<size_t, uint32_t> name_ids;
  for (const Event* e : chosen) name_ids[e->index] = table.texts.id(first_pass.meta().name_of(*e));

  auto& names = table.add<Texts>("event");
  Builder builder(first_pass.meta(), chosen, event.has_value(), table);
  Integers times;
  Sample sample;
  perfdata::Reader(path).read(
      [&](const perfdata::Record& record, const Event& of) {
        const auto name = name_ids.find(of.index);
        if (name == name_ids.end() || !parse_sample(record.body, of.attr, sample)) return true;
        names.push_back(name->second);
        times.push_back(static_cast<int64_t>(sample.time));
        builder.add(sample);
        return true;
      },
      [](const perfdata::Record& /*record*/) {});
  table.sort_by(times);
}

}  // namespace weave::python
