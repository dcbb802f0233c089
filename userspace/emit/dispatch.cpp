// Hands each record to the first transport on which someone listens to its stream.
#include <cerrno>
#include <cstdlib>

#include "emit/pack.h"
#include "emit/session.h"
#include "emit/transport.h"

namespace weave::emit {
namespace {

constexpr uint32_t kNobody = 0;

// The side file is not offered unasked, as it has no listener to find.
const Transport* const kTransports[] = {&kModuleTransport, &kUserEventsTransport, &kUprobeTransport,
                                        &kSideTransport};
std::span<const Transport* const> in_use = std::span(kTransports).first(3);
int transport_error = 0;

__attribute__((constructor)) void open_transports() {
  const int saved = errno;
  read_time_offset();
  // The module's listeners are the whole machine's, so a recorder names its own transport.
  const char* only = secure_getenv(kTransportVariable);
  if (only != nullptr && *only != '\0') {
    weave_use_transport(only);
  } else {
    transport_error = kModuleTransport.open();
    if (kUserEventsTransport.open() == 0 && gate.enabled != 0) transport_error = 0;
    find_session();
  }
  errno = saved;
}

}  // namespace

// Initialised, and so in .data, where the kernel can find the semaphore by its file offset.
weave_gate gate = {.mapped = &kNobody, .enabled = 0, .probes = 0};

}  // namespace weave::emit

using namespace weave::emit;

// A pointer, because the linker may move an exported object into the program.
const weave_gate* const weave_the_gate = &gate;

int weave_use_transport(const char* name) {
  find_session();
  in_use = {};
  for (const Transport* const& transport : kTransports) {
    if (strcmp(transport->name, name) == 0) in_use = {&transport, 1};
  }
  return transport_error = in_use.empty() ? EINVAL : in_use[0]->open();
}

int weave_transport_descriptor() { return in_use.empty() ? -1 : in_use[0]->descriptor(); }

uint32_t weave_listening() {
  uint32_t mask = 0;
  if ((*gate.mapped | gate.enabled | gate.probes) == 0) return mask;
  for (const Transport* transport : in_use) mask |= transport->listening();
  return mask;
}

uint32_t weave_arrivals() {
  uint32_t arrivals = 0;
  for (const Transport* transport : in_use) arrivals += transport->arrivals();
  return arrivals;
}

int weave_emit(weave_stream stream, const void* records, uint32_t count) {
  if (stream >= WEAVE_NR_STREAMS) return EINVAL;
  for (const Transport* transport : in_use) {
    if ((transport->listening() & weave::stream_bit(stream)) == 0) continue;
    const int saved = errno;
    const int error = transport->emit(stream, records, count);
    errno = saved;
    return error;
  }
  return 0;
}

int weave_transport_error() { return gate.probes != 0 ? 0 : transport_error; }
