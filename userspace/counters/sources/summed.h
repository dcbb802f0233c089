// Makes PMUs of the sources whose devices come and go. The devices of a PMU are fixed, so each of
// these has only one, the host. An event counts the sum over all interfaces or disks, unless its
// terms name one of them.
#pragma once

#include <memory>

#include "counters/sources/source.h"

namespace weave::sources {

// weave_net, which has the term `ifindex`.
std::unique_ptr<Source> network_pmu();

// weave_disk, which has the terms `major` and `minor`. Its sum leaves out the devices that are
// stacked on others.
std::unique_ptr<Source> disk_pmu();

}  // namespace weave::sources
