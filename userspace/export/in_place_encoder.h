// Encodes protobuf fields straight into memory, for the events of which a trace has millions.
//
// protozero's builders check for room at every byte, and move every nested message once its length
// is known. Using them for these events makes the whole export take 50 % longer.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <protozero/types.hpp>
#include <protozero/varint.hpp>

namespace weave::exporters {

// A `Field` is an enum of one message's field numbers.
class InPlaceEncoder {
 public:
  // There must be room at `start` for all that is added.
  explicit InPlaceEncoder(char* start) : start_(start), next_(start) {}

  template <class Field>
  void add_varint(Field field, uint64_t value) {
    put_tag(field, protozero::pbf_wire_type::varint);
    put_varint(value);
  }

  template <class Field>
  void add_fixed64(Field field, uint64_t value) {
    static_assert(std::endian::native == std::endian::little);
    put_tag(field, protozero::pbf_wire_type::fixed64);
    std::memcpy(next_, &value, sizeof(value));
    next_ += sizeof(value);
  }

  // add_fields() adds the fields of the nested message to this same encoder. One byte is set aside
  // for the message's length, which is nearly always enough.
  template <class Field, class AddFields>
  void add_message(Field field, AddFields add_fields) {
    put_tag(field, protozero::pbf_wire_type::length_delimited);
    char* const length = next_++;
    add_fields();
    const auto size = static_cast<size_t>(next_ - length - 1);
    const int length_bytes = protozero::length_of_varint(size);
    if (length_bytes > 1) [[unlikely]] {
      std::memmove(length + length_bytes, length + 1, size);
      next_ += length_bytes - 1;
    }
    protozero::add_varint_to_buffer(length, size);
  }

  size_t size() const { return static_cast<size_t>(next_ - start_); }

 private:
  template <class Field>
  void put_tag(Field field, protozero::pbf_wire_type type) {
    put_varint(static_cast<uint64_t>(field) << 3 | static_cast<uint64_t>(type));
  }

  void put_varint(uint64_t value) { next_ += protozero::add_varint_to_buffer(next_, value); }

  char* start_;
  char* next_;
};

}  // namespace weave::exporters
