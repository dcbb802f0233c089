#include "record/packages.h"

#include <fmt/core.h>

#include <array>
#include <string_view>
#include <vector>

#include "base/file.h"
#include "base/strings.h"

namespace weave::record {
namespace {

// In the order of Package. "{}" stands for the kernel's release.
using Names = std::array<const char*, 4>;

struct Distribution {
  std::string_view id;
  const char* installer;
  Names names;
};

constexpr Distribution kDistributions[] = {
    {.id = "debian",
     .installer = "apt",
     .names = {"linux-perf", "dkms", "linux-headers-{}", "ocl-icd-libopencl1"}},
    {.id = "ubuntu",
     .installer = "apt",
     .names = {"linux-tools-{}", "dkms", "linux-headers-{}", "ocl-icd-libopencl1"}},
    {.id = "rhel", .installer = "dnf", .names = {"perf", "dkms", "kernel-devel-{}", "ocl-icd"}},
    {.id = "fedora", .installer = "dnf", .names = {"perf", "dkms", "kernel-devel-{}", "ocl-icd"}},
};
constexpr Names kPlainNames = {"perf", "dkms", "the headers of Linux {}", "ocl-icd"};

// Returns the distribution's own id, and then those that it derives from, the nearest first.
std::vector<std::string> distribution_ids(const std::string& root) {
  std::string own, others;
  for (const std::string& line : split(read_value(root + "/etc/os-release"), "\n")) {
    std::string_view value = line;
    const std::string_view key = take_until(value, '=');
    if (key == "ID") own = value;
    if (key == "ID_LIKE") others = value;
  }
  return split(own + " " + others, " \"'");
}

}  // namespace

std::string how_to_install(Package package, const std::string& root) {
  const std::string release = read_value(root + "/proc/sys/kernel/osrelease");
  const auto name_in = [&](const Names& names) {
    return fmt::format(fmt::runtime(names[static_cast<size_t>(package)]), release);
  };
  for (const std::string& id : distribution_ids(root)) {
    for (const Distribution& known : kDistributions) {
      if (known.id == id)
        return fmt::format("run 'sudo {} install {}'", known.installer, name_in(known.names));
    }
  }
  return "install " + name_in(kPlainNames);
}

}  // namespace weave::record
