#include "adapters/cuda/nvtx_payloads.h"

#include <pthread.h>

#include <algorithm>
#include <bit>
#include <cstdio>
#include <cstring>
#include <map>
#include <mutex>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "adapters/common/give_up.h"
#include "emit/adapter_api.h"

namespace weave::cuda {

struct NvtxSchemaEntry {
  uint64_t flags, type;
  const char *name, *description;
  uint64_t array_length;
  uint64_t offset;  // After the first entry, 0 means the next aligned place.
  const void *semantics, *reserved;
};

struct NvtxSchema {
  uint64_t field_mask;  // Which of the fields below are set.
  const char* name;
  uint64_t type, flags;
  const NvtxSchemaEntry* entries;
  size_t entry_count, static_size, pack_align;
  uint64_t id;
};

struct NvtxEnumValue {
  const char* name;
  uint64_t value;
  int8_t is_flag;
};

struct NvtxEnum {
  uint64_t field_mask;
  const char* name;
  const NvtxEnumValue* values;
  size_t value_count, size;
  uint64_t id;
};

namespace {

constexpr uint64_t kSchemaHasName = 1 << 1, kSchemaHasCount = 1 << 5, kSchemaHasAlignment = 1 << 7,
                   kSchemaHasId = 1 << 8;
constexpr uint64_t kEnumHasCount = 1 << 3, kEnumHasId = 1 << 5;
constexpr uint64_t kEntryIsPointerOrArray = 0x7e, kEntryIsPointer = 1 << 1,
                   kEntryIsMessage = 1 << 10;
constexpr int32_t kEventHasSchemaPayloads = static_cast<int32_t>(0xdfbd0009);

// These are NCCL's names for its fields. NCCL 2.22 has the second for a broadcast's size.
constexpr std::string_view kBytesField = "Message size [bytes]", kOlderBytesField = "Bytes";
constexpr std::string_view kCommunicatorField = "NCCL communicator ID";

enum class Form { kUnknown, kSigned, kUnsigned, kReal, kString };
struct Type {
  Form form = Form::kUnknown;
  size_t size = 0;
};

// NVTX numbers C's integer types in pairs, the signed one first.
Type basic_type(uint64_t id) {
  constexpr size_t kIntegerSizes[] = {1, 2, 4, sizeof(long), 8, 1, 2, 4, 8};
  if (id >= 1 && id <= 18)
    return {id % 2 == 1 ? Form::kSigned : Form::kUnsigned, kIntegerSizes[(id - 1) / 2]};
  if (id == 19 || id == 43) return {Form::kReal, sizeof(float)};
  if (id == 20 || id == 44) return {Form::kReal, sizeof(double)};
  if (id == 22 || id == 23) return {Form::kUnsigned, sizeof(size_t)};  // A size, or an address.
  return {};
}

struct Field {
  std::string name;
  uint64_t type_id;
  Type type;
  size_t offset;
  bool is_message;
};

struct Schema {
  std::string name;
  std::vector<Field> fields;
};

struct Enumeration {
  size_t size;
  std::map<uint64_t, std::string> names;
};

// It is never freed, because exit handlers may still use NVTX.
struct Registry {
  using Key = std::pair<nvtxDomainHandle_t, uint64_t>;

  std::map<Key, Schema> schemas;
  std::map<Key, Enumeration> enums;
  uint64_t next_id = uint64_t{1} << 32;  // Libraries choose their own ids below this.
};
Registry& registry() {
  static auto* const instance = new Registry;
  return *instance;
}
std::mutex registry_mutex;
[[maybe_unused]] const int kHoldAcrossFork =
    pthread_atfork([] { registry_mutex.lock(); }, [] { registry_mutex.unlock(); },
                   [] { registry_mutex.unlock(); });

Type type_of(nvtxDomainHandle_t domain, const NvtxSchemaEntry& entry) {
  constexpr uint64_t kCString = 75, kUtf8String = 76, kRegisteredString = 80;
  const uint64_t shape = entry.flags & kEntryIsPointerOrArray;
  // The handle of a registered string is the address of our copy of it.
  const bool points_to_text = entry.type == kCString || entry.type == kUtf8String
                                  ? shape == kEntryIsPointer
                                  : entry.type == kRegisteredString && shape == 0;
  if (points_to_text) return {Form::kString, sizeof(char*)};
  if (shape != 0) return {};
  const auto enumeration = registry().enums.find({domain, entry.type});
  if (enumeration == registry().enums.end()) return basic_type(entry.type);
  const size_t size = enumeration->second.size;
  return size >= 1 && size <= sizeof(uint64_t) ? Type{Form::kUnsigned, size} : Type{};
}

// Arrays and nested structs are left out. So is a field after one, unless its offset is given.
Schema read_schema(nvtxDomainHandle_t domain, const NvtxSchema& from) {
  Schema schema;
  if ((from.field_mask & kSchemaHasName) != 0 && from.name != nullptr) schema.name = from.name;
  const bool is_packed = (from.field_mask & kSchemaHasAlignment) != 0 && from.pack_align != 0;
  const bool has_count = (from.field_mask & kSchemaHasCount) != 0 && from.entry_count != 0;
  size_t end = 0;
  bool is_end_known = true;
  for (size_t i = 0; from.entries != nullptr && (!has_count || i < from.entry_count); ++i) {
    const NvtxSchemaEntry& entry = from.entries[i];
    if (entry.type == 0) break;
    const Type type = type_of(domain, entry);
    if (type.form == Form::kUnknown || (entry.offset == 0 && !is_end_known)) {
      is_end_known = false;
      continue;
    }
    const size_t alignment = is_packed ? std::min(type.size, from.pack_align) : type.size;
    const size_t offset =
        entry.offset != 0 ? entry.offset : (end + alignment - 1) / alignment * alignment;
    end = offset + type.size;
    is_end_known = true;
    schema.fields.push_back({.name = entry.name != nullptr ? entry.name : "value",
                             .type_id = entry.type,
                             .type = type,
                             .offset = offset,
                             .is_message = (entry.flags & kEntryIsMessage) != 0});
  }
  return schema;
}

// The machines that have NVIDIA GPUs are little-endian.
uint64_t bits_at(const char* data, size_t size) {
  uint64_t bits = 0;
  memcpy(&bits, data, size);
  return bits;
}

std::string format_value(Type type, const char* data) {
  const uint64_t bits = bits_at(data, type.size);
  const size_t unused_bits = 64 - 8 * type.size;
  if (type.form == Form::kString) return bits != 0 ? reinterpret_cast<const char*>(bits) : "";
  if (type.form == Form::kUnsigned) return std::to_string(bits);
  if (type.form == Form::kSigned)
    return std::to_string(static_cast<int64_t>(bits << unused_bits) >> unused_bits);
  char text[32];
  snprintf(text, sizeof text, "%g",
           type.size == sizeof(float) ? std::bit_cast<float>(static_cast<uint32_t>(bits))
                                      : std::bit_cast<double>(bits));
  return text;
}

std::string format_field(nvtxDomainHandle_t domain, const Field& field, const char* data) {
  if (const auto found = registry().enums.find({domain, field.type_id});
      found != registry().enums.end()) {
    const auto name = found->second.names.find(bits_at(data, field.type.size));
    if (name != found->second.names.end()) return name->second;
  }
  return format_value(field.type, data);
}

// Calls visit(schema, field, data) for each field that lies within its payload.
void for_each_field(nvtxDomainHandle_t domain, std::span<const NvtxPayload> payloads,
                    const auto& visit) {
  const std::lock_guard lock(registry_mutex);
  for (const NvtxPayload& payload : payloads) {
    const auto schema = registry().schemas.find({domain, payload.schema_id});
    if (schema == registry().schemas.end() || payload.data == nullptr) continue;
    for (const Field& field : schema->second.fields) {
      if (field.offset <= payload.size && field.type.size <= payload.size - field.offset)
        visit(schema->second, field, static_cast<const char*>(payload.data) + field.offset);
    }
  }
}

void emit(const weave_range& range, weave_payload_record& record, const std::string& fields) {
  if (fields.empty()) return;
  record.range_id = range.id;
  record.start_ts = range.start;
  set_text(record.fields, fields.c_str());
  weave_emit(WEAVE_STREAM_PAYLOAD, &record, 1);
}

// An event may hold one number instead of a struct.
Type type_of_number(int32_t payload_type) {
  switch (payload_type) {
    case NVTX_PAYLOAD_TYPE_UNSIGNED_INT64:
      return {Form::kUnsigned, 8};
    case NVTX_PAYLOAD_TYPE_UNSIGNED_INT32:
      return {Form::kUnsigned, 4};
    case NVTX_PAYLOAD_TYPE_INT64:
      return {Form::kSigned, 8};
    case NVTX_PAYLOAD_TYPE_INT32:
      return {Form::kSigned, 4};
    case NVTX_PAYLOAD_TYPE_DOUBLE:
      return {Form::kReal, 8};
    case NVTX_PAYLOAD_TYPE_FLOAT:
      return {Form::kReal, 4};
    default:
      return {};
  }
}

}  // namespace

uint64_t register_schema(nvtxDomainHandle_t domain, const NvtxSchema* schema) {
  uint64_t id = 0;
  if (schema == nullptr) return id;
  adapters::guarded("CUDA", [&] {
    const std::lock_guard lock(registry_mutex);
    id = (schema->field_mask & kSchemaHasId) != 0 && schema->id != 0 ? schema->id
                                                                     : registry().next_id++;
    registry().schemas[{domain, id}] = read_schema(domain, *schema);
  });
  return id;
}

uint64_t register_enum(nvtxDomainHandle_t domain, const NvtxEnum* enumeration) {
  uint64_t id = 0;
  if (enumeration == nullptr) return id;
  adapters::guarded("CUDA", [&] {
    const std::lock_guard lock(registry_mutex);
    id = (enumeration->field_mask & kEnumHasId) != 0 && enumeration->id != 0 ? enumeration->id
                                                                             : registry().next_id++;
    Enumeration& known = registry().enums[{domain, id}];
    known.size = enumeration->size;
    if ((enumeration->field_mask & kEnumHasCount) == 0) return;
    for (const NvtxEnumValue& value : std::span(enumeration->values, enumeration->value_count)) {
      if (value.name != nullptr) known.names[value.value] = value.name;
    }
  });
  return id;
}

void emit_payloads(nvtxDomainHandle_t domain, const weave_range& range,
                   std::span<const NvtxPayload> payloads) {
  if (range.id == 0 || !listening(WEAVE_STREAM_PAYLOAD)) return;
  weave_payload_record record{};
  std::string fields;
  for_each_field(domain, payloads, [&](const Schema&, const Field& field, const char* data) {
    if (field.is_message) return;
    if (field.name == kBytesField || field.name == kOlderBytesField)
      record.bytes = bits_at(data, field.type.size);
    if (field.name == kCommunicatorField) record.communicator = bits_at(data, field.type.size);
    fields += (fields.empty() ? "" : "; ") + field.name + "=" + format_field(domain, field, data);
  });
  emit(range, record, fields);
}

void emit_payloads(nvtxDomainHandle_t domain, const weave_range& range,
                   const nvtxEventAttributes_t& event) {
  if (event.payloadType == kEventHasSchemaPayloads) {
    // The event then holds the payloads' address, and their number in its reserved field.
    const auto* payloads = reinterpret_cast<const NvtxPayload*>(event.payload.ullValue);
    if (payloads != nullptr && event.reserved0 > 0)
      emit_payloads(domain, range, {payloads, static_cast<size_t>(event.reserved0)});
    return;
  }
  const Type type = type_of_number(event.payloadType);
  if (type.form == Form::kUnknown || range.id == 0) return;
  weave_payload_record record{};
  emit(range, record, "value=" + format_value(type, reinterpret_cast<const char*>(&event.payload)));
}

std::string message_in(nvtxDomainHandle_t domain, std::span<const NvtxPayload> payloads) {
  std::string message, schema_name;
  for_each_field(domain, payloads, [&](const Schema& schema, const Field& field, const char* data) {
    if (field.is_message) message = format_field(domain, field, data);
    if (schema_name.empty()) schema_name = schema.name;
  });
  return message.empty() ? schema_name : message;
}

}  // namespace weave::cuda
