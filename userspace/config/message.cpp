#include "config/message.h"

#include <google/protobuf/descriptor.pb.h>
#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/text_format.h>

#include <algorithm>

#include "base/strings.h"
#include "config/spelling.h"
#include "config/values.h"
#include "settings.pb.h"

namespace weave::config {
namespace {

namespace pb = google::protobuf;
using Field = pb::FieldDescriptor;

// A section is a nested message that holds settings, such as `disk { ... }`.
bool is_section(const Field* field) {
  return field->message_type() != nullptr && !field->is_repeated();
}

// settings.proto marks a field deprecated if we accept it only so that old files still parse.
bool is_ignored(const Field* field) { return field->options().deprecated(); }

// Both numbers count from 0, as protobuf's do.
struct Position {
  int line = 0;
  int column = 0;

  auto operator<=>(const Position&) const = default;
};

// Keeps the parser's first error, since later ones mostly follow from it.
struct FirstError : pb::io::ErrorCollector {
  void AddError(int line, int column, const std::string& text) override {
    if (!message.empty()) return;
    position = {.line = line, .column = column};
    message = text;
  }

  Position position;
  std::string message;
};

// protobuf reports an unknown name at the token after it, which may be on a later line. This finds
// the name itself: its last occurrence before the reported position.
Position position_of_name(const std::string& name, const std::string& text, Position reported) {
  pb::io::ArrayInputStream input(text.data(), static_cast<int>(text.size()));
  FirstError unused;
  pb::io::Tokenizer tokens(&input, &unused);
  tokens.set_comment_style(pb::io::Tokenizer::SH_COMMENT_STYLE);
  Position found = reported;
  while (tokens.Next()) {
    const Position position = {.line = tokens.current().line, .column = tokens.current().column};
    if (position >= reported) break;
    if (tokens.current().text == name) found = position;
  }
  return found;
}

Error error_at(const std::string& file, Position position, const std::string& message) {
  return Error("{}:{}:{}: {}", file, position.line + 1, position.column + 1, message);
}

// Passes protobuf's message on, unless it is about an unknown field. That one has the form
//   Message type "TYPE" has no field named "NAME".
// and is replaced by one that suggests the nearest field.
Error explain(const FirstError& error, const std::string& text, const std::string& file) {
  const std::vector<std::string> parts = split(error.message, "\"");
  const bool is_unknown_field = parts.size() == 5 && parts[2] == " has no field named ";
  const pb::Descriptor* type =
      is_unknown_field ? pb::DescriptorPool::generated_pool()->FindMessageTypeByName(parts[1])
                       : nullptr;
  if (type == nullptr) return error_at(file, error.position, error.message);

  const std::string& name = parts[3];
  std::vector<std::string> field_names;
  field_names.reserve(type->field_count());
  for (int i = 0; i < type->field_count(); ++i) field_names.push_back(type->field(i)->name());
  return error_at(file, position_of_name(name, text, error.position),
                  fmt::format("there is no field '{}' here. Did you mean '{}'?", name,
                              nearest(name, field_names).name));
}

void note_ignored_fields(const pb::Message& message, const std::string& prefix,
                         const std::string& file, Warnings& notes) {
  const pb::Reflection& reflection = *message.GetReflection();
  std::vector<const Field*> fields;
  reflection.ListFields(message, &fields);
  for (const Field* field : fields) {
    if (is_ignored(field)) {
      notes.push_back(
          fmt::format("{}: {}{} has no meaning here, and is ignored", file, prefix, field->name()));
    } else if (is_section(field)) {
      note_ignored_fields(reflection.GetMessage(message, field), field->name() + ".", file, notes);
    }
  }
}

// Returns the field that a path such as "disk.devices" names, or null if it names no setting. If
// `section` is given, it must point to the whole message, and is moved to the part with the field.
const Field* find_field(std::string_view path, pb::Message** section = nullptr) {
  const pb::Descriptor* type = file::Settings::descriptor();
  for (;;) {
    const Field* field = type->FindFieldByName(std::string(take_until(path, '.')));
    if (field == nullptr || is_ignored(field)) return nullptr;
    if (!is_section(field)) return path.empty() ? field : nullptr;
    if (path.empty()) return nullptr;
    type = field->message_type();
    if (section != nullptr) *section = (*section)->GetReflection()->MutableMessage(*section, field);
  }
}

// Appends one number, or each number of a range such as "0-3".
void append_numbers(pb::Message& section, const Field* field, std::string_view range) {
  constexpr uint32_t kLongestRange = 8192;
  const uint32_t first = parse_index(take_until(range, '-'));
  const uint32_t last = range.empty() ? first : parse_index(range);
  // A range that runs backwards wraps around to a huge length, and so is refused too.
  if (last - first > kLongestRange) throw Error("{}-{} is not a usable range", first, last);
  for (uint32_t number = first; number <= last; ++number) {
    if (field->cpp_type() == Field::CPPTYPE_INT32) {
      section.GetReflection()->AddInt32(&section, field, static_cast<int32_t>(number));
    } else {
      section.GetReflection()->AddUInt32(&section, field, number);
    }
  }
}

void append_item(pb::Message& section, const Field* field, std::string_view item) {
  const pb::Reflection& reflection = *section.GetReflection();
  if (field->cpp_type() == Field::CPPTYPE_STRING) {
    reflection.AddString(&section, field, std::string(item));
  } else if (field->cpp_type() == Field::CPPTYPE_MESSAGE) {
    // The only lists of messages are those of processes, which are written as PID[:ALIAS].
    auto& process = dynamic_cast<file::Process&>(*reflection.AddMessage(&section, field));
    process.set_pid(parse_index(take_until(item, ':')));
    process.set_alias(std::string(item));
  } else {
    append_numbers(section, field, item);
  }
}

void append_items(pb::Message& section, const Field* field, const std::string& value) {
  // perf's arguments and events have commas of their own, so those values are not split.
  if (field->name() == "perf_arguments" || field->name() == "events") {
    append_item(section, field, value);
    return;
  }
  for (const std::string& item : split(value, ", \t;")) append_item(section, field, item);
}

void set_field(pb::Message& section, const Field* field, const std::string& value) {
  const pb::Reflection& reflection = *section.GetReflection();
  if (field->is_repeated()) {
    append_items(section, field, value);
  } else if (field->cpp_type() == Field::CPPTYPE_STRING) {
    reflection.SetString(&section, field, value);
  } else if (field->cpp_type() == Field::CPPTYPE_BOOL) {
    reflection.SetBool(&section, field, parse_boolean(value));
  } else if (field->cpp_type() == Field::CPPTYPE_DOUBLE) {
    reflection.SetDouble(&section, field, parse_amount(value, field->name()));
  } else {
    reflection.SetUInt64(&section, field,
                         static_cast<uint64_t>(parse_amount(value, field->name())));
  }
}

void list_paths(const pb::Descriptor* type, const std::string& prefix,
                std::vector<std::string>& paths) {
  for (int i = 0; i < type->field_count(); ++i) {
    const Field* field = type->field(i);
    if (is_section(field)) {
      list_paths(field->message_type(), field->name() + ".", paths);
    } else if (!is_ignored(field)) {
      paths.push_back(prefix + field->name());
    }
  }
}

}  // namespace

void parse_pbtxt(const std::string& text, const std::string& file, file::Settings& message,
                 Warnings& notes) {
  FirstError error;
  pb::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  if (!parser.ParseFromString(text, &message)) throw explain(error, text, file);
  note_ignored_fields(message, "", file, notes);
}

void assign(const std::vector<Assignment>& assignments, file::Settings& message) {
  std::vector<std::string> cleared_paths;
  for (const Assignment& assignment : assignments) {
    pb::Message* section = &message;
    const Field* field = find_field(assignment.path, &section);
    try {
      if (field == nullptr) throw Error("there is no such setting");
      if (std::ranges::count(cleared_paths, assignment.path) == 0) {
        section->GetReflection()->ClearField(section, field);
        cleared_paths.push_back(assignment.path);
      }
      set_field(*section, field, assignment.value);
    } catch (const Error& error) {
      throw Error("{}: {}", assignment.origin, error.what());
    }
  }
}

SettingType type_of(const std::string& path) {
  const Field* field = find_field(path);
  if (field == nullptr) return SettingType::kUnknown;
  return field->cpp_type() == Field::CPPTYPE_BOOL ? SettingType::kBoolean : SettingType::kOther;
}

std::vector<std::string> all_paths() {
  std::vector<std::string> paths;
  list_paths(file::Settings::descriptor(), "", paths);
  return paths;
}

}  // namespace weave::config
