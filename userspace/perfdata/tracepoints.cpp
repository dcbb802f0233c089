#include "perfdata/tracepoints.h"

#include <algorithm>
#include <bit>
#include <memory>
#include <optional>

#include "base/error.h"
#include "perfdata/encoding.h"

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

constexpr std::string_view kTracingMagic = "\x17\x08\x44tracing";

// Moves past the start of the tracing data, to the number of systems. Returns the size of a long on
// the recorded machine, or nothing if we cannot read the data.
std::optional<int> skip_to_systems(Cursor& in) {
  if (text_in(in.take(kTracingMagic.size())) != kTracingMagic) return std::nullopt;
  in.terminated_text();                              // version
  if (in.read<uint8_t>() != 0) return std::nullopt;  // big-endian
  const int long_size = in.read<uint8_t>();
  in.u32();  // page size
  // We do not need header_page and header_event, which describe ftrace's ring buffer.
  for (int header = 0; header < 2; ++header) {
    in.terminated_text();
    in.take(in.u64());
  }
  // Nor do we need the formats of ftrace's own records.
  for (uint32_t left = in.u32(); left > 0 && in.ok(); --left) in.take(in.u64());
  return long_size;
}

std::string empty_tracing_data() {
  std::string data = std::string(kTracingMagic).append("0.6") + '\0';
  put(data, uint8_t{0});  // little-endian
  put(data, uint8_t{sizeof(long)});
  put(data, uint32_t{4096});
  const auto put_header = [&](std::string_view name, std::string_view text) {
    data.append(name) += '\0';
    put(data, uint64_t{text.size()});
    data += text;
  };
  // perf refuses these two if they are empty, although it has no use for them.
  put_header("header_page",
             "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
             "\tfield: local_t commit;\toffset:8;\tsize:8;\tsigned:1;\n"
             "\tfield: char data;\toffset:16;\tsize:4080;\tsigned:0;\n");
  put_header("header_event", "\n");
  // There are no formats of ftrace, systems, kernel symbols, printk formats or command lines.
  return data.append(4 * sizeof(uint32_t) + sizeof(uint64_t), '\0');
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

Field::Field(size_t offset, size_t size, bool is_signed, Storage storage)
    : offset_(offset), size_(size), signed_(is_signed), storage_(storage) {
  static_assert(std::endian::native == std::endian::little, "a field is the low end of its word");
  if (size > sizeof(uint64_t) || !std::has_single_bit(size)) return;
  mask_ = UINT64_MAX >> (64 - 8 * size);
  if (is_signed) sign_bit_ = mask_ / 2 + 1;
}

uint64_t Field::word_near_end(Bytes raw) const {
  uint64_t word = 0;
  if (mask_ != 0 && end() <= raw.size()) memcpy(&word, raw.data() + offset_, size_);
  return word;
}

Field Tracepoint::operator[](std::string_view field) const {
  const auto found = fields.find(field);
  return found == fields.end() ? Field() : found->second;
}

std::map<uint64_t, Tracepoint> parse_tracepoints(Bytes tracing_data) {
  std::map<uint64_t, Tracepoint> all;
  Cursor in(tracing_data);
  const std::optional<int> long_size = skip_to_systems(in);
  if (!long_size) return all;
  for (uint32_t systems = in.u32(); systems > 0 && in.ok(); --systems) {
    const std::string system(in.terminated_text());
    for (uint32_t left = in.u32(); left > 0 && in.ok(); --left) {
      const Bytes format = in.take(in.u64());
      if (!format.empty()) parse_format(system, text_in(format), *long_size, all);
    }
  }
  return all;
}

std::string add_tracepoints(std::string tracing_data, std::span<const FormatFile> formats) {
  if (tracing_data.empty()) tracing_data = empty_tracing_data();
  Cursor in(as_bytes(tracing_data));
  const bool is_readable = skip_to_systems(in).has_value();
  std::string result = tracing_data.substr(0, tracing_data.size() - in.rest().size());
  // A system may be listed more than once, so each format gets an entry of its own.
  put(result, in.u32() + static_cast<uint32_t>(formats.size()));
  if (!is_readable || !in.ok()) throw Error("perf's list of tracepoints cannot be read");
  for (const FormatFile& format : formats) {
    result.append(format.system) += '\0';
    put(result, uint32_t{1});
    put(result, uint64_t{format.text.size()});
    result += format.text;
  }
  return result.append(as_text(in.rest()));
}

}  // namespace weave::perfdata
