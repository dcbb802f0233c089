#include "perfdata/tracepoints.h"

#include <algorithm>
#include <memory>

extern "C" {
#include <event-parse.h>
}

namespace weave::perfdata {
namespace {

Field::Storage storage_of(const tep_format_field& field) {
  if ((field.flags & TEP_FIELD_IS_RELATIVE) != 0) return Field::Storage::kRelLoc;
  if ((field.flags & TEP_FIELD_IS_DYNAMIC) != 0) return Field::Storage::kDataLoc;
  if ((field.flags & TEP_FIELD_IS_ARRAY) != 0 || field.size > 8) return Field::Storage::kInline;
  return Field::Storage::kNumber;
}

Field field_of(const tep_format_field& field) {
  return {static_cast<unsigned>(field.offset), static_cast<unsigned>(field.size),
          (field.flags & TEP_FIELD_IS_SIGNED) != 0, storage_of(field)};
}

}  // namespace

void parse_format(const std::string& system, std::string_view format, int long_size,
                  std::map<uint64_t, Tracepoint>& all) {
  // The print format is a C expression that we never use, and by far the riskier half to parse.
  std::string text(format);
  text = text.substr(0, text.find("\nprint fmt:")) + "\nprint fmt: \"\"\n";

  const std::unique_ptr<tep_handle, void (*)(tep_handle*)> tep(tep_alloc(), tep_free);
  if (!tep) throw std::bad_alloc();
  tep_set_loglevel(TEP_LOG_NONE);
  tep_set_long_size(tep.get(), long_size);
  tep_event* event = nullptr;
  tep_parse_format(tep.get(), &event, text.data(), text.size(), system.c_str());
  if (event == nullptr || tep_get_events_count(tep.get()) == 0) return;

  Tracepoint tracepoint{.system = system, .name = event->name, .fields = {}, .text_fields = {}};
  for (const tep_format_field* list : {event->format.common_fields, event->format.fields}) {
    for (const tep_format_field* field = list; field != nullptr; field = field->next) {
      if (field->name == nullptr) continue;
      tracepoint.size = std::max(tracepoint.size, field_of(*field).end());
      if ((field->flags & TEP_FIELD_IS_STRING) != 0) tracepoint.text_fields.insert(field->name);
      tracepoint.fields.emplace(field->name, field_of(*field));
    }
  }
  all[static_cast<unsigned>(event->id)] = std::move(tracepoint);
}

Field Tracepoint::operator[](std::string_view field) const {
  const auto found = fields.find(field);
  return found == fields.end() ? Field() : found->second;
}

std::map<uint64_t, Tracepoint> parse_tracepoints(Bytes tracing_data) {
  std::map<uint64_t, Tracepoint> all;
  Cursor in(tracing_data);
  constexpr std::string_view kTracingMagic = "\x17\x08\x44tracing";
  if (text_in(in.take(kTracingMagic.size())) != kTracingMagic) return all;
  in.terminated_text();                     // version
  if (in.read<uint8_t>() != 0) return all;  // big-endian
  const int long_size = in.read<uint8_t>();
  in.u32();  // page size
  // We do not need header_page and header_event, which describe ftrace's ring buffer.
  for (int header = 0; header < 2; ++header) {
    in.terminated_text();
    in.take(in.u64());
  }

  const auto read_system = [&](const std::string& system) {
    for (uint32_t left = in.u32(); left > 0 && in.ok(); --left) {
      const Bytes format = in.take(in.u64());
      if (!format.empty()) parse_format(system, text_in(format), long_size, all);
    }
  };
  read_system("ftrace");
  for (uint32_t left = in.u32(); left > 0 && in.ok(); --left) {
    read_system(std::string(in.terminated_text()));
  }
  return all;
}

}  // namespace weave::perfdata
