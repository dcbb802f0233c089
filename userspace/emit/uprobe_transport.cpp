// Emits by calling functions that do nothing, on which the recorder has put uprobe events.
#include "emit/recorder_api.h"
#include "emit/time_namespace.h"
#include "emit/transport.h"

namespace weave::emit {
namespace {

// An instruction that does nothing, and that the kernel emulates under a uprobe. It would have to
// single-step most others, which takes a second trap. On arm64, older kernels step even a nop.
#ifdef __aarch64__
#define EMULATED_NOP "b .+4"
#else
#define EMULATED_NOP "nop"
#endif

// Each stream gets a function of two instructions. The probe site is the second, because stock perf
// cannot unwind from a function's first byte.
#define DEFINE_SITE(id, system, event, type)                                                      \
  extern "C" [[gnu::visibility("hidden")]] const char weave_site_##id[] asm(".Lweave_site_" #id); \
  [[gnu::noinline]] void emit_##id(const void* record, uint64_t emit_ts) {                        \
    asm volatile("nop\n.Lweave_site_" #id ":\n" EMULATED_NOP                                      \
                 :                                                                                \
                 : "r"(record), "r"(emit_ts)                                                      \
                 : "memory");                                                                     \
  }
WEAVE_STREAMS(DEFINE_SITE)

#define SITE(id, system, event, type) weave_site_##id,
const weave_probes kProbes = {.site = {WEAVE_STREAMS(SITE)}, .semaphore = &gate.probes};
#define FUNCTION(id, system, event, type) emit_##id,
constexpr void (*kFunctions[])(const void*, uint64_t) = {WEAVE_STREAMS(FUNCTION)};

int emit_by_uprobes(weave_stream stream, const void* records, uint32_t count) {
  return send_in_host_time(stream, records, count, [&](const void* record, uint64_t emit_ts) {
    kFunctions[stream](record, emit_ts);
    return 0;
  });
}

}  // namespace

const Transport kUprobeTransport = {
    .name = "uprobes",
    .open = [] { return 0; },
    .listening = [] { return gate.probes != 0 ? kAllStreams : 0; },
    .emit = emit_by_uprobes,
};

}  // namespace weave::emit

const weave_probes* weave_probe_sites() { return &weave::emit::kProbes; }
