// PMUs for the sources whose devices come and go. A PMU's devices are fixed, so each of these has
// one, the host: an event counts the sum, or the one device that its terms name.
#pragma once

#include "sources/source.h"

namespace weave::sources {

// weave_net, with the term ifindex.
std::unique_ptr<Source> network_pmu();

// weave_disk, with major and minor. The sum leaves out devices stacked on others.
std::unique_ptr<Source> disk_pmu();

}  // namespace weave::sources
