#include "import/chrome_event.h"

#include "base/strings.h"
#include "import/importer.h"

namespace weave::importers {

LabelledId id_in(JsonView value) {
  if (const std::optional<uint64_t> number = value.number())
    return {.number = static_cast<uint32_t>(*number)};
  const std::string_view text = value.raw();
  const size_t last_word = text.rfind(' ') + 1;
  const std::optional<int64_t> number = to_number<int64_t>(text.substr(last_word));
  if (!number) return {.label = text};
  return {text.substr(0, last_word), static_cast<uint32_t>(*number)};
}

uint32_t IdNumbering::of(std::string_view label, uint32_t number) {
  std::optional<uint32_t>& id = ids_[{label.empty() ? 0 : labels_.id(label) + 1, number}];
  if (id) return *id;
  if (taken_.contains(number)) number = *taken_.rbegin() + 1;
  while (!taken_.insert(number).second) ++number;
  return *(id = number);
}

std::optional<EventTime> time_of(JsonView event, std::string_view stream, Importer& importer) {
  const std::optional<uint64_t> start = event["ts"].thousandths();
  const std::optional<uint64_t> duration = event["dur"].thousandths();
  if (start && duration) return EventTime{*start, *start + *duration};
  importer.count_lost(stream, "no usable ts or dur");
  return std::nullopt;
}

}  // namespace weave::importers
