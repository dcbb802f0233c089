// Hands each record to the first transport on which someone listens to its stream.
#include <cerrno>

#include "emit/transport.h"

namespace {

using weave::emit::Transport;

const Transport* const kTransports[] = {&weave::emit::kModuleTransport};
int transport_error = 0;

__attribute__((constructor)) void open_transports() {
  const int saved = errno;
  bool ready = false;
  for (const Transport* transport : kTransports) {
    const int error = transport->open();
    ready = ready || error == 0;
    if (transport_error == 0) transport_error = error;
  }
  if (ready) transport_error = 0;
  errno = saved;
}

}  // namespace

uint32_t weave_listening() {
  uint32_t mask = 0;
  for (const Transport* transport : kTransports) mask |= transport->listening();
  return mask;
}

uint32_t weave_arrivals() {
  uint32_t arrivals = 0;
  for (const Transport* transport : kTransports) arrivals += transport->arrivals();
  return arrivals;
}

int weave_emit(weave_stream stream, const void* records, uint32_t count) {
  if (stream >= WEAVE_NR_STREAMS) return EINVAL;
  for (const Transport* transport : kTransports) {
    if ((transport->listening() & weave::stream_bit(stream)) == 0) continue;
    const int saved = errno;
    const int error = transport->emit(stream, records, count);
    errno = saved;
    return error;
  }
  return 0;
}

int weave_transport_error() { return transport_error; }
