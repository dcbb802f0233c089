// Hands each record to the first transport on which someone listens to its stream.
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <span>

#include "emit/recorder_socket.h"
#include "emit/time_namespace.h"
#include "emit/transport.h"

namespace weave::emit {
namespace {

constexpr uint32_t kNoStreams = 0;

// These are in order of preference. The ring must come last: it cannot tell whether
// anyone listens, so it is left out unless the recorder names it.
const Transport* const kTransports[] = {&kModuleTransport, &kUserEventsTransport, &kUprobeTransport,
                                        &kRingTransport};
std::span<const Transport* const> in_use = std::span(kTransports).first(std::size(kTransports) - 1);
int transport_error = 0;

__attribute__((constructor)) void open_transports() {
  const int saved_errno = errno;
  read_time_offset();
  // The module reports the listeners of the whole machine. If a program chose for itself, another
  // user's recording could draw its records away from its own recorder, so the recorder chooses.
  const char* chosen = secure_getenv(kTransportVariable);
  if (chosen != nullptr && *chosen != '\0') {
    weave_use_transport(chosen);
  } else {
    transport_error = kModuleTransport.open();
    if (kUserEventsTransport.open() == 0 && gate.enabled != 0) transport_error = 0;
    find_recorder();
  }
  errno = saved_errno;
}

}  // namespace

// The kernel finds a uprobe's semaphore by its offset in the file. The nonzero initialiser keeps
// the gate in .data, which has such an offset, and out of .bss, which has none.
weave_gate gate = {.mapped = &kNoStreams, .enabled = 0, .probes = 0};

}  // namespace weave::emit

using namespace weave::emit;

// We export a pointer and not the gate itself, because a copy relocation would move the gate into
// the program, away from the file offset at which the kernel raises the semaphore.
const weave_gate* const weave_the_gate = &gate;

int weave_use_transport(const char* name) {
  find_recorder();
  in_use = {};
  for (const Transport* const& transport : kTransports) {
    if (strcmp(transport->name, name) == 0) in_use = {&transport, 1};
  }
  transport_error = in_use.empty() ? EINVAL : in_use[0]->open();
  return transport_error;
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
    const int saved_errno = errno;
    const int error = transport->emit(stream, records, count);
    errno = saved_errno;
    return error;
  }
  return 0;
}

bool weave_emit_is_cheap() { return in_use.size() == 1 && in_use[0] == &kRingTransport; }

std::atomic<int64_t>* weave_new_work_counter() {
  const int saved_errno = errno;
  std::atomic<int64_t>* counter = in_use.empty() ? nullptr : in_use[0]->new_work_counter();
  errno = saved_errno;
  return counter;
}

LaunchTable* weave_launch_table() {
  const int saved_errno = errno;
  LaunchTable* table = in_use.empty() ? nullptr : in_use[0]->launch_table();
  errno = saved_errno;
  return table;
}

int weave_transport_error() { return gate.probes != 0 ? 0 : transport_error; }
