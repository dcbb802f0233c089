#include "adapters/common/open_ranges.h"

#include <algorithm>
#include <list>
#include <map>
#include <mutex>
#include <string>

#include "emit/weave.h"

namespace weave::adapters {
namespace {

struct Open {
  Open(const void* of, const char* text)
      : domain(of), name(text != nullptr ? text : ""), range(weave_range_begin(name.c_str())) {}

  const void* domain;
  std::string name;
  weave_range range;
};

// Never destroyed: ranges end in destructors and exit handlers.
std::list<Open>& pushed() {
  static thread_local auto* const own = new std::list<Open>;
  return *own;
}

std::mutex started_mutex;
std::map<uint64_t, Open>& started() {
  static auto* const all = new std::map<uint64_t, Open>;
  return *all;
}

}  // namespace

void push_range(const void* domain, const char* name) { pushed().emplace_front(domain, name); }

void pop_range(const void* domain) {
  const auto top = std::ranges::find(pushed(), domain, &Open::domain);
  if (top == pushed().end()) return;
  weave_range_end(&top->range);
  pushed().erase(top);
}

void start_range(uint64_t id, const char* name) {
  const std::lock_guard lock(started_mutex);
  started().try_emplace(id, nullptr, name);
}

void end_range(uint64_t id) {
  const std::lock_guard lock(started_mutex);
  if (auto ended = started().extract(id)) weave_range_end(&ended.mapped().range);
}

}  // namespace weave::adapters
