#include "symbols/keepsakes.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <unordered_set>

#include "base/words.h"
#include "perfdata/side_file.h"
#include "perfdata/tasks.h"
#include "symbols/binaries.h"

namespace weave::symbols {
namespace {

// The lines of /proc/kallsyms that hold these addresses, and the anchor that perf goes by.
std::string kernel_functions(const std::unordered_set<uint64_t>& addresses) {
  if (addresses.empty()) return "";
  const std::string all = read_value("/proc/kallsyms");
  std::vector<std::pair<uint64_t, std::string_view>> lines;
  std::set<std::string_view> kept;
  for (std::string_view rest = all; !rest.empty();) {
    const std::string_view line = take_until(rest, '\n');
    std::string_view words = line;
    const uint64_t address = to_number(take_word(words), 16).value_or(0);
    if (address == 0 || words.size() < 4) continue;
    if (words.substr(3) == "_text" || words.substr(3) == "_stext") kept.insert(line);
    if (std::string_view("tTwW").find(words[1]) != std::string_view::npos)
      lines.emplace_back(address, line);
  }
  std::ranges::stable_sort(lines, {}, [](const auto& line) { return line.first; });
  for (const uint64_t address : addresses) {
    for (const uint64_t place : {address - 1, address}) {
      auto at =
          std::ranges::upper_bound(lines, place, {}, [](const auto& line) { return line.first; });
      for (const auto end = at; at != lines.begin() && at[-1].first == end[-1].first; --at)
        kept.insert(at[-1].second);
    }
  }
  return join({kept.begin(), kept.end()}, "\n");
}

}  // namespace

std::string keepsake_chunks(const std::string& recording) {
  perfdata::Reader reader(recording);
  Warnings unused;
  const perfdata::SideFile side = take_side_file(reader, unused);
  std::unordered_set<uint64_t> addresses;
  std::set<uint32_t> generators;
  const auto add_kernel = [&](Bytes chain) {
    for (perfdata::Cursor in(chain); !in.rest().empty();) {
      if (const uint64_t address = in.u64(); address >> 63 != 0 && address < PERF_CONTEXT_MAX)
        addresses.insert(address);
    }
  };
  perfdata::Sample sample;
  reader.read(
      [&](const perfdata::Record& record, const perfdata::Event& event) {
        if (!parse_sample(record.body, event.attr, sample)) return false;
        if (in_kernel(record)) addresses.insert(sample.ip);
        add_kernel(sample.callchain);
        return true;
      },
      [&](const perfdata::Record& record) {
        const auto change = parse_task_change(record, reader.meta());
        if (change && is_generated_code(change->file.path)) generators.insert(change->pid);
      });
  side.for_each_wakeup(
      [&](const side::Wakeup& wakeup) { add_kernel(std::as_bytes(std::span(wakeup.stack))); });

  std::string chunks = side::chunk(side::kKernelSymbols, kernel_functions(addresses)) +
                       side::chunk(side::kBinary, side::pair(kVdso, own_vdso()));
  struct stat made {};
  stat(recording.c_str(), &made);
  for (const uint32_t pid : generators) {
    // Anyone can write to /tmp, and root must not copy for a user what that user cannot read.
    const std::string path = perf_map_path(pid);
    const Fd fd(open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    struct stat status {};
    if (fstat(fd.get(), &status) != 0 || !S_ISREG(status.st_mode) || side.perf_maps.contains(pid) ||
        (status.st_uid != made.st_uid && (status.st_mode & S_IROTH) == 0 && made.st_uid != 0)) {
      continue;
    }
    chunks += side::chunk(side::kPerfMap, side::pair(std::to_string(pid), read_all(fd, path)));
  }
  return chunks;
}

}  // namespace weave::symbols
