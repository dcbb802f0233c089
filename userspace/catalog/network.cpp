#include "catalog/network.h"

namespace weave::catalog {
namespace {

struct NetColumn {
  const char *name, *unit, *meaning;
};

constexpr NetColumn kNetColumns[] = {
    {"rx_bytes", "bytes", "Bytes received"},
    {"rx_packets", "packets", "Packets received"},
    {"rx_errors", "packets", "Bad packets received"},
    {"rx_dropped", "packets", "Packets received and dropped, or missed by the device"},
    {"rx_fifo", "packets", "Receive FIFO overflows"},
    {"rx_frame", "packets", "Length, overrun, CRC and alignment errors"},
    {"rx_compressed", "packets", "Compressed packets received"},
    {"rx_multicast", "packets", "Multicast packets received"},
    {"tx_bytes", "bytes", "Bytes sent"},
    {"tx_packets", "packets", "Packets sent"},
    {"tx_errors", "packets", "Packets that could not be sent"},
    {"tx_dropped", "packets", "Packets dropped on their way out"},
    {"tx_fifo", "packets", "Transmit FIFO underruns"},
    {"tx_collisions", "packets", "Collisions"},
    {"tx_carrier", "packets", "Carrier, abort, window and heartbeat errors"},
    {"tx_compressed", "packets", "Compressed packets sent"},
};

}  // namespace

Catalog network_catalog() {
  Catalog catalog;
  catalog.pmu = "weave_net";
  catalog.description = "network interfaces";
  for (const NetColumn& column : kNetColumns) catalog.add(column.name, column.unit, column.meaning);
  return catalog;
}

}  // namespace weave::catalog
