// What the importers share.
#pragma once

#include <simdjson.h>

#include "base/interner.h"
#include "timeline/import.h"

namespace weave::timeline {

struct Importer {
  void kernel(Operation operation, std::string_view name);
  void copy(const Operation& operation);
  void call(ApiCall call);
  // With no length, it is a mark.
  void range(const Range& range);
  // One value of a counter for one dispatch.
  void count(std::string_view name, const Operation& dispatch, double value);
  // Only the first counts.
  void set_clock(std::optional<uint64_t> wall_offset);

  Sink& sink;
  OnClock on_clock;
  Imported result = {};
  Interner kernel_names = {}, counter_keys = {};
  FlatMap<bool> named = {};
};

// From such as "Memcpy HtoD" or "MEMORY_COPY_HOST_TO_DEVICE".
OperationKind copy_kind_of(std::string_view direction);

using Json = simdjson::simdjson_result<simdjson::dom::element>;

// These give nothing, or an empty one, for a missing key or another type.
std::optional<uint64_t> number_in(const Json& value);
std::string_view text_in(const Json& value);
std::vector<Json> items_in(const Json& value);

void import_kineto(const Json& root, const std::string& path, Importer& importer);
void import_rocprof_json(const Json& root, Importer& importer);

bool is_rocprof_csv(std::string_view start);
void import_rocprof_csv(const std::vector<std::string>& paths, Importer& importer);

}  // namespace weave::timeline
