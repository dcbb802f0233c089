// The counters of a network interface. They are here, and not with their source, because patterns
// need them to understand PAPI's names.
#pragma once

#include "catalog/catalog.h"

namespace weave::catalog {

// A counter's id is the index of its column in /proc/net/dev.
Catalog network_catalog();

}  // namespace weave::catalog
