#include "memory/address_check.h"

#include "memory/spe_trace.h"
#include "perfdata/reader.h"
#include "perfdata/sample.h"

namespace weave::memory {

bool has_any_physical_address(const std::string& path) {
  bool found = false;
  const auto check = [&](const perfdata::Sample& sample) {
    found = found || sample.phys_addr != 0;
  };
  perfdata::Reader reader(path);
  SpeTrace spe(
      reader, /*needs_threads=*/false,
      [&](const perfdata::Event&, const perfdata::Sample& sample, bool) { check(sample); });
  reader.read(
      [&](const perfdata::Record& record, const perfdata::Event& event) {
        perfdata::Sample sample;
        if (!parse_sample(record.body, event.attr, sample)) return false;
        check(sample);
        return true;
      },
      [](const perfdata::Record&) {});
  return found;
}

}  // namespace weave::memory
