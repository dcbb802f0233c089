// The table of perf's samples. It is made from the raw records, so it works for any recording.
#include <functional>

#include "base/text.h"
#include "perfdata/group_samples.h"
#include "perfdata/reader.h"
#include "perfdata/sample.h"
#include "perfdata/tracepoints.h"
#include "tables/dicts.h"

namespace weave::tables {
namespace {

using perfdata::Event;
using perfdata::Sample;

enum Sign { kSigned, kUnsigned };

struct SampleField {
  const char* name;
  uint64_t sample_type;  // An event has the field if it has any of these bits. 0 means always.
  Sign sign;
  uint64_t (*get)(const Sample&);
};

// Pids and tids are sign-extended, because perf writes -1 when there is none.
constexpr SampleField kFields[] = {
    {"time_ns", PERF_SAMPLE_TIME, kSigned, [](const Sample& s) { return s.time; }},
    {"pid", PERF_SAMPLE_TID, kSigned,
     [](const Sample& s) -> uint64_t { return static_cast<int32_t>(s.pid); }},
    {"tid", PERF_SAMPLE_TID, kSigned,
     [](const Sample& s) -> uint64_t { return static_cast<int32_t>(s.tid); }},
    {"cpu", PERF_SAMPLE_CPU, kSigned, [](const Sample& s) -> uint64_t { return s.cpu; }},
    {"period", 0, kSigned, [](const Sample& s) { return s.period; }},
    {"ip", PERF_SAMPLE_IP, kUnsigned, [](const Sample& s) { return s.ip; }},
    {"addr", PERF_SAMPLE_ADDR, kUnsigned, [](const Sample& s) { return s.addr; }},
    {"phys_addr", PERF_SAMPLE_PHYS_ADDR, kUnsigned, [](const Sample& s) { return s.phys_addr; }},
    {"weight", PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT, kSigned,
     [](const Sample& s) { return s.weight; }},
    {"data_src", PERF_SAMPLE_DATA_SRC, kUnsigned, [](const Sample& s) { return s.data_src; }},
    {"data_page_size", PERF_SAMPLE_DATA_PAGE_SIZE, kSigned,
     [](const Sample& s) { return s.data_page_size; }},
    {"code_page_size", PERF_SAMPLE_CODE_PAGE_SIZE, kSigned,
     [](const Sample& s) { return s.code_page_size; }},
};

bool all_have(const std::vector<const Event*>& events, const SampleField& field) {
  for (const Event* event : events) {
    if (field.sample_type != 0 && (event->attr.sample_type & field.sample_type) == 0) return false;
  }
  return true;
}

// Adds columns to a table, and then fills them one sample at a time.
class SampleColumns {
 public:
  explicit SampleColumns(StoredColumns& table) : table_(table) {}

  void add_common_fields(const std::vector<const Event*>& events) {
    for (const SampleField& field : kFields) {
      if (all_have(events, field)) add_number(field.name, field.sign, field.get);
    }
  }

  void add_tracepoint_fields(const perfdata::Metadata& meta, const Event& event) {
    if (event.attr.type != PERF_TYPE_TRACEPOINT) return;
    const auto formats = perfdata::parse_tracepoints(meta.tracing_data);
    const auto found = formats.find(event.attr.config);
    if (found == formats.end()) return;
    for (const auto& [name, field] : found->second.fields) {
      if (!name.starts_with("common_"))
        add_tracepoint_field("trace_" + name, field, found->second.text_fields.contains(name));
    }
  }

  void add_row(const Sample& sample) {
    for (const auto& append : appenders_) append(sample);
  }

 private:
  template <class Values, class Get>
  void add_column(std::string name, Get get) {
    appenders_.emplace_back(
        [&values = table_.add<Values>(std::move(name)), get](const Sample& sample) {
          values.push_back(static_cast<std::ranges::range_value_t<Values>>(get(sample)));
        });
  }

  template <class Get>
  void add_number(std::string name, Sign sign, Get get) {
    if (sign == kUnsigned) {
      add_column<Unsigneds>(std::move(name), get);
    } else {
      add_column<Integers>(std::move(name), get);
    }
  }

  // An array that is not text is shown in hexadecimal.
  void add_tracepoint_field(const std::string& name, perfdata::Field field, bool is_text) {
    if (field.is_number()) {
      add_number(name, field.is_signed() ? kSigned : kUnsigned,
                 [field](const Sample& sample) { return field.number(sample.raw); });
    } else {
      add_column<Texts>(name, [this, field, is_text](const Sample& sample) {
        return is_text ? table_.texts.id(field.text(sample.raw))
                       : table_.texts.id(hex(field.bytes(sample.raw)));
      });
    }
  }

  StoredColumns& table_;
  std::vector<std::function<void(const Sample&)>> appenders_;
};

// Calls visit(event, sample) for each sample, which includes those of the members of a group.
void for_each_sample(perfdata::Reader& reader,
                     const std::function<void(const Event&, const Sample&)>& visit) {
  perfdata::GroupSamples groups(reader.meta());
  Sample sample;
  reader.read(
      [&](const perfdata::Record& record, const Event& leader) {
        if (!parse_sample(record.body, leader.attr, sample)) return false;
        const Bytes raw = sample.raw;
        groups.for_each(leader, sample, [&](const Event& event, uint64_t period) {
          sample.period = period;
          sample.raw = &event == &leader ? raw : Bytes();  // It has the leader's fields.
          visit(event, sample);
        });
        return true;
      },
      [](const perfdata::Record& /*record*/) {});
}

// The events of that name, or without a name all that have samples. Finding those takes a pass of
// its own, but an event without samples should not cost the others a column.
std::vector<const Event*> choose_events(perfdata::Reader& reader,
                                        const std::optional<std::string>& name) {
  std::vector<bool> has_samples;
  for_each_sample(reader, [&](const Event& event, const Sample& /*sample*/) {
    if (event.index >= has_samples.size()) has_samples.resize(event.index + 1);
    has_samples[event.index] = true;
  });
  has_samples.resize(reader.meta().events().size());

  std::vector<const Event*> chosen;
  for (const Event& event : reader.meta().events()) {
    if (name ? reader.meta().name_of(event) == *name : has_samples[event.index])
      chosen.push_back(&event);
  }
  if (name && chosen.empty()) throw Error("{} has no event named {}", reader.name(), *name);
  return chosen;
}

}  // namespace

void read_samples(const std::string& path, const std::optional<std::string>& event,
                  StoredColumns& table) {
  perfdata::Reader first_pass(path);
  const std::vector<const Event*> chosen = choose_events(first_pass, event);
  const perfdata::Metadata& meta = first_pass.meta();
  std::vector<std::optional<uint32_t>> name_ids(
      meta.events().size());  // Only chosen ones have one.
  for (const Event* one : chosen) name_ids[one->index] = table.texts.id(meta.name_of(*one));

  auto& names = table.add<Texts>("event");
  SampleColumns columns(table);
  columns.add_common_fields(chosen);
  if (event) columns.add_tracepoint_fields(meta, *chosen[0]);

  Integers times;
  perfdata::Reader second_pass(path);
  for_each_sample(second_pass, [&](const Event& sampled, const Sample& sample) {
    // A file that is still being written may have gained events since the first pass.
    const auto name_id = sampled.index < name_ids.size() ? name_ids[sampled.index] : std::nullopt;
    if (!name_id) return;
    names.push_back(*name_id);
    times.push_back(static_cast<int64_t>(sample.time));
    columns.add_row(sample);
  });
  table.sort_by(times);
}

}  // namespace weave::tables
