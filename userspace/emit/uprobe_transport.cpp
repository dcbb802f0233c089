// Emits by calling functions that do nothing, on which the recorder has put uprobe events.
#include "emit/pack.h"
#include "emit/recorder_api.h"
#include "emit/transport.h"

namespace weave::emit {
namespace {

// The kernel emulates a nop, where it would single-step anything else. Naming the stream keeps the
// compiler from merging the sites.
template <int Stream>
void site(const void* record, uint64_t emit_ts) {
  asm volatile("nop" : : "r"(record), "r"(emit_ts), "i"(Stream) : "memory");
}

#define SITE(id, system, event, record) site<WEAVE_STREAM_##id>,
const weave_probes kProbes = {{WEAVE_STREAMS(SITE)}, &gate.probes};

int emit(weave_stream stream, const void* records, uint32_t count) {
  return for_each_record(stream, records, count, [&](const void* record, uint64_t emit_ts) {
    kProbes.site[stream](record, emit_ts);
    return 0;
  });
}

}  // namespace

const Transport kUprobeTransport = {
    .name = "uprobes",
    .open = [] { return 0; },
    .listening = [] { return gate.probes != 0 ? kAllStreams : 0; },
    .emit = emit,
};

}  // namespace weave::emit

const weave_probes* weave_probe_sites() { return &weave::emit::kProbes; }
