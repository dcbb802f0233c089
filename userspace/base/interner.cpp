#include "base/interner.h"

#include <deque>
#include <unordered_map>

namespace weave {

struct Interner::Tables {
  std::deque<std::string> texts;  // A deque never moves its strings, which the keys point into.
  std::unordered_map<std::string_view, uint32_t> ids;
};

Interner::Interner() : tables_(std::make_unique<Tables>()) {}
Interner::~Interner() = default;

uint32_t Interner::id(std::string_view text) {
  auto& [texts, ids] = *tables_;
  if (const auto found = ids.find(text); found != ids.end()) return found->second;
  const auto next = static_cast<uint32_t>(texts.size());
  ids.emplace(texts.emplace_back(text), next);
  return next;
}

uint32_t Interner::find(std::string_view text) const { return tables_->ids.at(text); }
size_t Interner::size() const { return tables_->texts.size(); }
const std::string& Interner::text(uint32_t id) const { return tables_->texts[id]; }

}  // namespace weave
