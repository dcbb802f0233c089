// Looks up facts about the machine for the checks in doctor.cpp. It only reads.
#pragma once

#include <unistd.h>

#include <string>
#include <string_view>

#include "base/capabilities.h"

namespace weave::doctor {

class LocalSystem {
 public:
  // `root` goes before every path.
  explicit LocalSystem(std::string root);

  const std::string& root() const { return root_; }
  // Whether these are a copy of some machine's files, and not those of the running one.
  bool is_copy() const { return !root_.empty() && root_ != "/"; }

  bool exists(std::string_view path) const { return may_access(path, F_OK); }
  // `mode` is as for access(2).
  bool may_access(std::string_view path, int mode) const;
  // Returns the file's text without its last newline, or an empty string if it cannot be read.
  std::string read(std::string_view path) const;
  bool file_contains(std::string_view path, std::string_view text) const;
  // Searches PATH and the sbin folders. Returns an empty string if there is no such program.
  std::string find_program(std::string_view name) const;

  // Whether this process has the capability, or has CAP_SYS_ADMIN, which the kernel also accepts.
  bool has_capability(Capability capability) const;
  // Returns the setting kernel.perf_event_paranoid, or an empty string if the kernel has none.
  std::string perf_event_paranoid() const;
  // Whether this process may open events that count a whole CPU.
  bool may_count_cpu_wide() const;
  // Returns where tracefs is mounted, or where it would be.
  std::string tracefs() const;

  bool is_module_loaded() const;
  // Whether the kernel refuses modules that are not signed with a key that it knows.
  bool enforces_module_signatures() const;
  bool is_serve_running() const;
  // `vendor` is a PCI vendor id as sysfs writes it, such as "0x1002".
  bool has_gpu_of(std::string_view vendor) const;

 private:
  std::string root_;
};

}  // namespace weave::doctor
