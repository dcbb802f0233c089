#include "counters/sources/source.h"

namespace weave::sources {

Source::Source() = default;
Source::~Source() = default;

void Source::select(std::span<const CounterRef> counters) {
  selected_.assign(counters.begin(), counters.end());
}

std::string Source::caveat() const { return {}; }

}  // namespace weave::sources
