#include "adapters/common/open_ranges.h"

#include <algorithm>
#include <list>
#include <map>
#include <mutex>
#include <string>

#include "emit/weave.h"

namespace weave::adapters {
namespace {

// `range` points into `name`, so an OpenRange is kept only in containers that never move it.
struct OpenRange {
  OpenRange(const void* range_domain, const char* text)
      : domain(range_domain),
        name(text != nullptr ? text : ""),
        range(weave_range_begin(name.c_str())) {}

  const void* domain;
  std::string name;
  weave_range range;
};

// Both containers are leaked on purpose, as ranges may still end in destructors and exit handlers.
std::list<OpenRange>& pushed_ranges() {
  static thread_local auto* const ranges = new std::list<OpenRange>;
  return *ranges;
}

std::mutex started_mutex;
std::map<uint64_t, OpenRange>& started_ranges() {
  static auto* const ranges = new std::map<uint64_t, OpenRange>;
  return *ranges;
}

}  // namespace

void push_range(const void* domain, const char* name) {
  pushed_ranges().emplace_front(domain, name);
}

void pop_range(const void* domain) {
  const auto top = std::ranges::find(pushed_ranges(), domain, &OpenRange::domain);
  if (top == pushed_ranges().end()) return;
  weave_range_end(&top->range);
  pushed_ranges().erase(top);
}

void start_range(uint64_t id, const char* name) {
  const std::lock_guard lock(started_mutex);
  started_ranges().try_emplace(id, nullptr, name);
}

void end_range(uint64_t id) {
  const std::lock_guard lock(started_mutex);
  if (auto ended = started_ranges().extract(id)) weave_range_end(&ended.mapped().range);
}

}  // namespace weave::adapters
