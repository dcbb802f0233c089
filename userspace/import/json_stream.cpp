#include "import/json_stream.h"

#include <cstring>

#include "base/error.h"
#include "import/importer.h"

namespace weave::importers {
namespace {

using Result = JsonTree::Result;

// The buffer stays within the second-level cache, unless one value needs more.
constexpr size_t kBufferBytes = 1 << 18;
constexpr size_t kLookAheadBytes = 4096;
constexpr size_t kMaxValueBytes = 16 << 20;

constexpr char kDosEndOfFile = '\x1a';

// Anything else after a value shows that its closing quote or brace was part of a name.
bool can_follow_value(char c) {
  return c == ',' || c == ']' || c == '}' || c == '{' || static_cast<unsigned char>(c) <= ' ';
}

}  // namespace

JsonStream::JsonStream(std::shared_ptr<ByteSource> bytes, Importer& importer,
                       std::string_view main_key)
    : bytes_(as_text(std::move(bytes))), importer_(importer), main_key_(main_key) {
  importer_.begin_file(bytes_->name(), "byte");
  require(kLookAheadBytes);
  window_ = without_byte_order_marks(window_);
}

// Makes the window at least this long, or returns false if the file ends first.
bool JsonStream::require(size_t size) {
  if (window_.size() >= size || has_read_all_) return window_.size() >= size;
  size_t filled = window_.size();
  if (filled > 0) memmove(buffer_.data(), window_.data(), filled);
  buffer_.resize(std::max({buffer_.size(), kBufferBytes, 2 * size}));
  while (filled < size && !has_read_all_) {
    const size_t got =
        bytes_->read(std::span(buffer_).subspan(filled, buffer_.size() - filled - 1));
    has_read_all_ = got == 0;
    filled += got;
    bytes_read_ += got;
  }
  buffer_[filled] = '\0';
  window_ = {buffer_.data(), filled};
  return filled >= size;
}

// Consumes white space, and returns the next character.
int JsonStream::peek() {
  for (; !window_.empty() || require(1); window_.remove_prefix(1)) {
    const char c = window_.front();
    if (c != ' ' && c != '\n' && c != '\r' && c != '\t' && c != kDosEndOfFile)
      return static_cast<unsigned char>(c);
  }
  return kEnd;
}

bool JsonStream::take(char wanted) {
  if (peek() != wanted) return false;
  window_.remove_prefix(1);
  return true;
}

bool JsonStream::is_at_main_key() {
  if (peek() != '"') return false;
  require(kLookAheadBytes);
  const std::optional<JsonKey> key = key_at(window_);
  return key && key->name == main_key_;
}

// Parses the next value without consuming it, and sets `rest` to what follows it in the window.
Result JsonStream::parse(std::string_view& rest) {
  while (true) {
    rest = window_;
    const Result result = tree_.parse(rest);
    if (result != Result::kIncomplete || has_read_all_) return result;
    if (window_.size() >= kMaxValueBytes) return Result::kTooLarge;
    require(2 * window_.size() + 1);
  }
}

JsonView JsonStream::read_value() {
  peek();
  std::string_view rest;
  if (parse(rest) != Result::kParsed) return {};
  window_ = rest;
  return tree_.root();
}

// A value that does not parse is left to the caller, which then looks for the next key.
void JsonStream::skip_value() {
  const int first = peek();
  if (first == '{') return for_each_member([](const std::string& /*key*/) {});
  std::string_view rest;
  const Result result = parse(rest);
  if (result == Result::kParsed && (rest.empty() || can_follow_value(rest.front()))) {
    window_ = rest;
  } else if (first == '[' && result == Result::kTooLarge) {
    for_each_large_item([this] { skip_value(); });
  }
}

void JsonStream::skip_to_key() {
  importer_.set_position(offset());
  do {
    window_.remove_prefix(1);
    require(kLookAheadBytes);
  } while (!window_.empty() && !(window_.front() == '"' && key_at(window_)) &&
           !(window_.front() == '}' && depth_ > 1));
  if (window_.empty()) return;
  importer_.count_lost("other values", "not valid JSON");
}

void JsonStream::read_members(const MemberVisitor& visit) {
  while (!take('}')) {
    if (take(',')) continue;
    if (peek() == kEnd) {
      is_cut_off_ = true;
      return;
    }
    if (depth_ > 1 && is_at_main_key()) return;
    require(kLookAheadBytes);
    const std::optional<JsonKey> key = key_at(window_);
    if (!key) {
      skip_to_key();
      continue;
    }
    const std::string name(key->name);
    window_.remove_prefix(key->end);
    peek();
    const uint64_t value_offset = offset();
    visit(name);
    if (offset() == value_offset) skip_value();
  }
}

void JsonStream::for_each_member(const MemberVisitor& visit) {
  constexpr int kMaxDepth = 64;
  if (!take('{')) return;
  if (++depth_ > kMaxDepth) throw Error("{} is nested too deeply to be a trace", bytes_->name());
  read_members(visit);
  --depth_;
}

// A stray brace may seem to end the object early, and two files may have been joined.
void JsonStream::for_each_root_member(const MemberVisitor& visit) {
  depth_ = 1;
  do {
    take('{');
    read_members(visit);
  } while (peek() != kEnd);
}

void JsonStream::for_each_large_item(const std::function<void()>& visit) {
  if (!take('[')) return;
  while (!take(']')) {
    if (take(',')) continue;
    const uint64_t item_offset = offset();
    visit();
    if (offset() == item_offset) return;
  }
}

void JsonStream::for_each_item(const ItemVisitor& visit, JsonKeys event_keys) {
  if (take('[')) for_each_further_item(visit, event_keys);
}

void JsonStream::for_each_further_item(const ItemVisitor& visit, JsonKeys event_keys) {
  for (int next = 0; (next = peek()) != kEnd && !is_at_main_key();) {
    if (next == ',') {
      window_.remove_prefix(1);
      continue;
    }
    if (next == ']') {
      require(kLookAheadBytes);
      if (can_follow_array(window_.substr(1))) return window_.remove_prefix(1);
    }
    importer_.set_position(offset());
    std::string_view rest;
    if (next == '{' && parse(rest) == Result::kParsed &&
        (rest.empty() || (can_follow_value(rest.front()) && rest.front() != '}'))) {
      window_ = rest;
      visit(tree_.root());
    } else {
      read_damaged_item(visit, event_keys);
    }
  }
}

void JsonStream::read_damaged_item(const ItemVisitor& visit, JsonKeys event_keys) {
  std::optional<size_t> end;
  bool is_too_long = false;
  for (size_t size = kLookAheadBytes;; size = std::min(4 * size, kMaxValueBytes)) {
    // An end is believed only if enough of what follows it is in sight.
    const bool has_more = require(size + kLookAheadBytes);
    const ItemEnd found = find_end_of_item(window_, size + kLookAheadBytes, event_keys, main_key_);
    const bool can_look_further = has_more && size < kMaxValueBytes;
    end = found.certain;
    if (!end && !can_look_further) end = found.likely;
    if (!has_more || (end && *end <= size)) break;
    if (size < kMaxValueBytes) continue;
    window_.remove_prefix(size - 1);
    is_too_long = true;
  }
  const std::string_view item = window_.substr(0, end.value_or(window_.size()));
  const uint64_t item_offset = offset();
  window_.remove_prefix(item.size());
  const char* stream = event_keys.empty() ? "records" : "events";
  if (is_too_long) return importer_.count_lost(stream, "longer than 16 MiB");
  if (!end) {
    is_cut_off_ = true;
    return importer_.count_lost(stream, "cut off");
  }

  tree_.assign(event_keys.empty() ? std::vector<JsonNode>() : repair_event(item, event_keys));
  if (!tree_.root().exists() || tree_.root()["ph"].text().size() != 1)
    return importer_.count_lost(stream, "not valid JSON");
  if (repairs_++ == 0) first_repair_offset_ = item_offset;
  visit(tree_.root());
}

void JsonStream::finish() {
  if (repairs_ > 0) {
    importer_.warn(
        fmt::format("{} has events that are not valid JSON: {} in all, the first at byte {}. They "
                    "were read by their keys.",
                    bytes_->name(), repairs_, first_repair_offset_));
  }
  if (const std::string damage = bytes_->damage(); !damage.empty()) {
    importer_.note_cut(fmt::format("ends at byte {}, because {}", bytes_read_, damage));
  } else if (is_cut_off_) {
    importer_.note_cut(fmt::format("is cut off at byte {}", bytes_read_));
  }
}

}  // namespace weave::importers
