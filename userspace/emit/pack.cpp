#include "emit/pack.h"

namespace weave::emit {
namespace {

#define PACKER(id, system, event, record) pack_as<weave_##record##_record>,
constexpr size_t (*kPackers[])(const void*, uint64_t, char*) = {WEAVE_STREAMS(PACKER)};

}  // namespace

size_t pack(weave_stream stream, const void* record, uint64_t emit_ts, char* out) {
  return kPackers[stream](record, emit_ts, out);
}

}  // namespace weave::emit
