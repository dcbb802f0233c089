#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/text_format.h>

#include "config/message.h"

namespace weave::config {
namespace {

namespace pb = google::protobuf;

struct FirstError : pb::io::ErrorCollector {
  void AddError(int at_line, int at_column, const std::string& what) override {
    if (!message.empty()) return;
    line = at_line;
    column = at_column;
    message = what;
  }

  int line = 0, column = 0;
  std::string message;
};

// protobuf points at the token after a name, which may be on a later line.
std::pair<int, int> place_of(const std::string& name, const std::string& text, int line,
                             int column) {
  pb::io::ArrayInputStream input(text.data(), static_cast<int>(text.size()));
  FirstError unused;
  pb::io::Tokenizer tokens(&input, &unused);
  tokens.set_comment_style(pb::io::Tokenizer::SH_COMMENT_STYLE);
  std::pair place(line, column);
  while (tokens.Next()) {
    const std::pair here(tokens.current().line, tokens.current().column);
    if (here >= std::pair(line, column)) break;
    if (tokens.current().text == name) place = here;
  }
  return place;
}

Error explain(const FirstError& error, const std::string& text, const std::string& file) {
  // Message type "TYPE" has no field named "NAME".
  const Words quoted = split(error.message, "\"");
  const pb::Descriptor* type =
      quoted.size() == 5 && quoted[2] == " has no field named "
          ? pb::DescriptorPool::generated_pool()->FindMessageTypeByName(quoted[1])
          : nullptr;
  if (type == nullptr) {
    return Error("{}:{}:{}: {}", file, error.line + 1, error.column + 1, error.message);
  }
  Words fields;
  for (int i = 0; i < type->field_count(); ++i) fields.push_back(type->field(i)->name());
  const auto [line, column] = place_of(quoted[3], text, error.line, error.column);
  return Error("{}:{}:{}: there is no field '{}' here. Did you mean '{}'?", file, line + 1,
               column + 1, quoted[3], nearest(quoted[3], fields).first);
}

void note_unused(const pb::Message& message, const std::string& prefix, const std::string& file,
                 Warnings& notes) {
  std::vector<const pb::FieldDescriptor*> fields;
  message.GetReflection()->ListFields(message, &fields);
  for (const pb::FieldDescriptor* field : fields) {
    if (field->options().deprecated()) {
      notes.push_back(
          fmt::format("{}: {}{} has no meaning here, and is ignored", file, prefix, field->name()));
    } else if (field->message_type() != nullptr && !field->is_repeated()) {
      note_unused(message.GetReflection()->GetMessage(message, field), field->name() + ".", file,
                  notes);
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
  note_unused(message, "", file, notes);
}

}  // namespace weave::config
