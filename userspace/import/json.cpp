#include "import/json.h"

#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "base/strings.h"

namespace weave::importers {
namespace {

using Result = JsonTree::Result;

constexpr auto kEndsWord = [] {
  std::array<bool, 256> ends{};
  for (size_t c = 0; c <= ' '; ++c) ends[c] = true;
  for (const unsigned char c : std::string_view(",:[]{}\"")) ends[c] = true;
  return ends;
}();

bool is_digit(char c) { return c >= '0' && c <= '9'; }

// The zero byte after the text stops every loop here, so that few have to test for the end.
class Parser {
 public:
  Parser(std::string_view text, std::vector<JsonNode>& nodes)
      : start_(text.data()), end_(text.data() + text.size()), nodes_(nodes) {}

  // Each of these returns where it has stopped, or null if it has failed.
  const char* root() { return value(start_, {}, 0); }

  const char* value(const char* at, std::string_view key, int depth) {
    JsonNode& node = nodes_.emplace_back();
    node.key = key;
    if (*at == '"') {
      node.type = JsonType::kString;
      return string(at, node.text, node.has_escapes);
    }
    if (*at == '{' || *at == '[') return container(at, depth);
    const char* const start = at;
    while (!kEndsWord[static_cast<unsigned char>(*at)]) ++at;
    node.text = {start, at};
    return at == end_ ? fail_at(at) : at;
  }

  Result failure() const { return failure_; }

 private:
  static constexpr int kMaxDepth = 64;
  static constexpr size_t kMaxNodes = 1 << 18;

  static const char* skip_space(const char* at) {
    while (*at == ' ' || *at == '\n' || *at == '\r' || *at == '\t') ++at;
    return at;
  }

  const char* fail_at(const char* at) {
    failure_ = at >= end_ ? Result::kIncomplete : Result::kInvalid;
    return nullptr;
  }

  // Most of a trace is strings, so this looks at eight bytes at a time.
  const char* find_quote_or_backslash(const char* at) const {
    constexpr uint64_t kOnes = 0x0101010101010101;
    const auto mark_zeros = [](uint64_t bytes) { return (bytes - kOnes) & ~bytes & kOnes << 7; };
    for (; std::endian::native == std::endian::little && end_ - at >= 8; at += 8) {
      uint64_t bytes = 0;
      memcpy(&bytes, at, sizeof bytes);
      const uint64_t marks = mark_zeros(bytes ^ kOnes * '"') | mark_zeros(bytes ^ kOnes * '\\');
      if (marks != 0) return at + std::countr_zero(marks) / 8;
    }
    while (at < end_ && *at != '"' && *at != '\\') ++at;
    return at;
  }

  [[gnu::always_inline]] const char* string(const char* at, std::string_view& text,
                                            bool& has_escapes) {
    const char* const start = ++at;
    while (*(at = find_quote_or_backslash(at)) != '"') {
      if (end_ - at < 2) return fail_at(end_);
      has_escapes = true;
      at += 2;
    }
    text = {start, at};
    return at + 1;
  }

  const char* container(const char* at, int depth) {
    if (depth == kMaxDepth) return fail_at(at);
    const size_t index = nodes_.size() - 1;
    const bool is_object = *at == '{';
    const char closer = is_object ? '}' : ']';
    nodes_[index].type = is_object ? JsonType::kObject : JsonType::kArray;
    for (at = skip_space(at + 1); *at != closer;) {
      if (nodes_.size() >= kMaxNodes) {
        failure_ = Result::kTooLarge;
        return nullptr;
      }
      at = is_object ? member(at, depth + 1) : value(at, {}, depth + 1);
      if (at == nullptr) return nullptr;
      at = skip_space(at);
      if (*at == ',') {
        at = skip_space(at + 1);
      } else if (*at != closer) {
        return fail_at(at);
      }
    }
    nodes_[index].size = static_cast<uint32_t>(nodes_.size() - index);
    return at + 1;
  }

  [[gnu::always_inline]] const char* member(const char* at, int depth) {
    if (*at != '"') return fail_at(at);
    std::string_view key;
    bool has_escapes = false;
    at = string(at, key, has_escapes);
    if (at == nullptr) return nullptr;
    at = skip_space(at);
    return *at == ':' ? value(skip_space(at + 1), key, depth) : fail_at(at);
  }

  const char* start_;
  const char* end_;
  std::vector<JsonNode>& nodes_;
  Result failure_ = Result::kInvalid;
};

template <class Real>
std::optional<Real> to_real(std::string_view text) {
  Real value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() || !std::isfinite(value))
    return std::nullopt;
  return value;
}

}  // namespace

Result JsonTree::parse(std::string_view& text) {
  nodes_.clear();
  unescaped_.clear();
  Parser parser(text, nodes_);
  const char* const end = parser.root();
  if (end == nullptr) return parser.failure();
  text.remove_prefix(static_cast<size_t>(end - text.data()));
  return Result::kParsed;
}

std::vector<JsonView> JsonView::items() const {
  std::vector<JsonView> items;
  if (!is(JsonType::kArray)) return items;
  for (const JsonNode* item = node_ + 1; item < node_ + node_->size; item += item->size)
    items.emplace_back(tree_, item);
  return items;
}

std::string_view JsonView::text() const {
  if (!is(JsonType::kString)) return "";
  return node_->has_escapes ? tree_->unescape(node_->text) : node_->text;
}

std::optional<uint64_t> JsonView::number() const {
  std::string_view digits = raw();
  if (digits.starts_with("0x")) return to_number(digits.substr(2), 16);
  if (digits.ends_with(".0")) digits.remove_suffix(2);
  return to_number(digits);
}

std::optional<double> JsonView::real() const { return to_real<double>(raw()); }

std::optional<uint64_t> JsonView::thousandths() const {
  // Below this, the sum of two results still fits in 64 bits.
  constexpr uint64_t kLimit = 9'000'000'000'000'000;
  const std::string_view text = trim(raw());
  uint64_t whole = 0;
  size_t at = 0;
  for (; at < text.size() && is_digit(text[at]) && whole < kLimit; ++at)
    whole = whole * 10 + static_cast<uint64_t>(text[at] - '0');
  if (at == 0 || whole >= kLimit) return std::nullopt;

  uint64_t ten_thousandths = 0;
  if (at < text.size() && text[at] == '.') {
    ++at;
    for (uint64_t weight = 1000; at < text.size() && is_digit(text[at]); ++at, weight /= 10)
      ten_thousandths += weight * static_cast<uint64_t>(text[at] - '0');
  }
  if (at == text.size()) return whole * 1000 + (ten_thousandths + 5) / 10;

  const std::optional<long double> with_exponent = to_real<long double>(text);
  if (!with_exponent || *with_exponent >= kLimit) return std::nullopt;
  return std::llround(*with_exponent * 1000);
}

}  // namespace weave::importers
