// Says how to install what we need, on the distribution at hand.
#pragma once

#include <string>

namespace weave::record {

enum class Package { kPerf, kDkms, kKernelHeaders, kOpenclLoader };

// Returns a remedy such as "run 'sudo apt install linux-perf'". `root` goes before every path.
std::string how_to_install(Package package, const std::string& root = "");

}  // namespace weave::record
