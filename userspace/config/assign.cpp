#include <cmath>
#include <set>

#include "config/message.h"

namespace weave::config {
namespace {

namespace pb = google::protobuf;
using Field = pb::FieldDescriptor;

// Finds a path's field. With a message, also steps into the part of it that holds the field.
const Field* find_field(std::string_view path, pb::Message** message = nullptr) {
  const pb::Descriptor* type = file::Settings::descriptor();
  for (;;) {
    const Field* field = type->FindFieldByName(std::string(take_until(path, '.')));
    if (field == nullptr || field->options().deprecated()) return nullptr;
    const bool is_section = field->message_type() != nullptr && !field->is_repeated();
    if (path.empty() || !is_section) return path.empty() && !is_section ? field : nullptr;
    type = field->message_type();
    if (message != nullptr) *message = (*message)->GetReflection()->MutableMessage(*message, field);
  }
}

std::string lower(std::string_view text) {
  std::string out(text);
  for (char& c : out) c = static_cast<char>(tolower(static_cast<unsigned char>(c)));
  return out;
}

bool parse_switch(std::string_view text) {
  const std::string word = lower(text);
  for (const char* yes : {"true", "on", "yes", "y", "t", "1"}) {
    if (word == yes) return true;
  }
  for (const char* no : {"false", "off", "no", "n", "f", "0"}) {
    if (word == no) return false;
  }
  throw Error("'{}' is neither on nor off", text);
}

// The end of a field's name says which units it takes.
double parse_amount(std::string_view text, std::string_view field) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  const std::string unit = lower(trim({end, text.data() + text.size()}));
  std::map<std::string, double> units = {{"", 1}};
  const char* what = "a number";
  if (field.ends_with("_s")) {
    units.insert({{"us", 1e-6}, {"ms", 1e-3}, {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}});
    what = "a time, such as 500ms, 10s or 2m";
  } else if (field.ends_with("_hz")) {
    units.insert({{"hz", 1}, {"k", 1e3}, {"khz", 1e3}});
    what = "a rate, such as 100 or 10k";
  } else if (field.ends_with("_bytes")) {
    units["b"] = 1;
    double size = 1;
    for (const char* prefix : {"k", "m", "g", "t"}) {
      size *= 1024;
      for (const char* ending : {"", "b", "ib"}) units[std::string(prefix) + ending] = size;
    }
    what = "a size, such as 64K or 2G";
  }
  if (error != std::errc() || !units.contains(unit) || !(value >= 0 && value * units[unit] < 1e18))
    throw Error("'{}' is not {}", text, what);
  return value * units[unit];
}

uint32_t parse_index(std::string_view text) {
  if (const auto number = to_number<uint32_t>(text); number && *number <= INT32_MAX) return *number;
  throw Error("'{}' is not a whole number", text);
}

void append(pb::Message& message, const Field* field, std::string_view item) {
  const pb::Reflection& fields = *message.GetReflection();
  if (field->cpp_type() == Field::CPPTYPE_STRING) {
    fields.AddString(&message, field, std::string(item));
  } else if (field->cpp_type() == Field::CPPTYPE_MESSAGE) {
    auto& process = dynamic_cast<file::Process&>(*fields.AddMessage(&message, field));
    process.set_pid(parse_index(take_until(item, ':')));
    process.set_alias(std::string(item));
  } else {
    constexpr uint32_t kLongestRange = 8192;
    const uint32_t first = parse_index(take_until(item, '-'));
    const uint32_t last = item.empty() ? first : parse_index(item);
    if (last - first > kLongestRange) throw Error("{}-{} is not a usable range", first, last);
    for (uint32_t number = first; number <= last; ++number) {
      if (field->cpp_type() == Field::CPPTYPE_INT32) {
        fields.AddInt32(&message, field, static_cast<int32_t>(number));
      } else {
        fields.AddUInt32(&message, field, number);
      }
    }
  }
}

void set(pb::Message& message, const Field* field, const std::string& value) {
  const pb::Reflection& fields = *message.GetReflection();
  if (field->is_repeated()) {
    // perf's arguments and events hold commas of their own.
    const bool whole = field->name() == "perf_arguments" || field->name() == "events";
    for (const std::string& item : whole ? Words{value} : split(value, ", \t;"))
      append(message, field, item);
  } else if (field->cpp_type() == Field::CPPTYPE_STRING) {
    fields.SetString(&message, field, value);
  } else if (field->cpp_type() == Field::CPPTYPE_BOOL) {
    fields.SetBool(&message, field, parse_switch(value));
  } else if (field->cpp_type() == Field::CPPTYPE_DOUBLE) {
    fields.SetDouble(&message, field, parse_amount(value, field->name()));
  } else {
    fields.SetUInt64(&message, field, static_cast<uint64_t>(parse_amount(value, field->name())));
  }
}

void list_paths(const pb::Descriptor* type, const std::string& prefix, Words& paths) {
  for (int i = 0; i < type->field_count(); ++i) {
    const Field* field = type->field(i);
    if (field->message_type() != nullptr && !field->is_repeated()) {
      list_paths(field->message_type(), field->name() + ".", paths);
    } else if (!field->options().deprecated()) {
      paths.push_back(prefix + field->name());
    }
  }
}

}  // namespace

Shape shape_of(const std::string& path) {
  const Field* field = find_field(path);
  if (field == nullptr) return Shape::kUnknown;
  return field->cpp_type() == Field::CPPTYPE_BOOL ? Shape::kSwitch : Shape::kValue;
}

Words all_paths() {
  Words paths;
  list_paths(file::Settings::descriptor(), "", paths);
  return paths;
}

void assign(const std::vector<Assignment>& assignments, file::Settings& message) {
  std::set<std::string> replaced;
  for (const Assignment& assignment : assignments) {
    pb::Message* section = &message;
    const Field* field = find_field(assignment.path, &section);
    try {
      if (field == nullptr) throw Error("there is no such setting");
      if (replaced.insert(assignment.path).second)
        section->GetReflection()->ClearField(section, field);
      set(*section, field, assignment.value);
    } catch (const Error& error) {
      throw Error("{}: {}", assignment.origin, error.what());
    }
  }
}

}  // namespace weave::config
