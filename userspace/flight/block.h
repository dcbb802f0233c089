// A run of records in the order of their arrival. The window grows and shrinks by whole blocks.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "perfdata/cursor.h"
#include "perfdata/encoding.h"

namespace weave::flight {

class Block {
 public:
  static constexpr size_t kBytes = size_t{256} << 10;

  Block() { bytes_.reserve(kBytes); }

  bool has_room_for(std::string_view record) const {
    return bytes_.empty() || bytes_.size() + sizeof(uint32_t) + record.size() <= kBytes;
  }
  // A record's own header does not count the data that may follow it, so the size is stored too.
  void add(std::string_view record, uint64_t now) {
    perfdata::put(bytes_, static_cast<uint32_t>(record.size()));
    bytes_ += record;
    last_arrival_ = now;
  }

  // Calls visit(bytes) for each record.
  template <class Visit>
  void for_each(Visit visit) const {
    for (perfdata::Cursor in(perfdata::as_bytes(bytes_)); !in.rest().empty();)
      visit(perfdata::as_text(in.take(in.u32())));
  }

  // None of its records is about a later time.
  uint64_t last_arrival() const { return last_arrival_; }
  size_t footprint() const { return bytes_.capacity(); }

 private:
  std::string bytes_;
  uint64_t last_arrival_ = 0;
};

}  // namespace weave::flight
