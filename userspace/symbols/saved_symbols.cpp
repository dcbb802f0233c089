#include "symbols/saved_symbols.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <set>
#include <unordered_set>
#include <vector>

#include "base/strings.h"
#include "perfdata/side_writer.h"
#include "symbols/binaries.h"

namespace weave::symbols {
namespace {

struct KernelFunction {
  uint64_t address;
  std::string_view line;  // Its line in /proc/kallsyms.

  bool operator<(const KernelFunction& other) const { return address < other.address; }
};

// Keeps the last function that starts at or before the address, under each of its names.
void keep_function_at(uint64_t address, const std::vector<KernelFunction>& sorted,
                      std::set<std::string_view>& kept) {
  auto after = std::upper_bound(sorted.begin(), sorted.end(), KernelFunction{address, {}});
  if (after == sorted.begin()) return;
  const uint64_t start = after[-1].address;
  for (; after != sorted.begin() && after[-1].address == start; --after)
    kept.insert(after[-1].line);
}

// Returns the lines of /proc/kallsyms that name these addresses. The lines for _text and _stext are
// always among them, because perf describes where the kernel was loaded by one of those two.
std::string kallsyms_lines_for(const std::unordered_set<uint64_t>& addresses) {
  if (addresses.empty()) return "";
  constexpr std::string_view kFunctionTypes = "tTwW";
  const std::string kallsyms = read_value("/proc/kallsyms");
  std::vector<KernelFunction> functions;
  std::set<std::string_view> kept;
  for (std::string_view rest = kallsyms; !rest.empty();) {
    // A line is "ADDRESS TYPE NAME", where the type is one letter.
    const std::string_view line = take_until(rest, '\n');
    std::string_view after_address = line;
    const uint64_t address = to_number(take_word(after_address), 16).value_or(0);
    if (address == 0 || after_address.size() < 4) continue;
    const char type = after_address[1];
    const std::string_view name = after_address.substr(3);
    if (name == "_text" || name == "_stext") kept.insert(line);
    if (kFunctionTypes.find(type) != std::string_view::npos) functions.push_back({address, line});
  }
  std::stable_sort(functions.begin(), functions.end());
  for (const uint64_t address : addresses) {
    // A return address is looked up one byte earlier, which may be in the function before it.
    keep_function_at(address - 1, functions, kept);
    keep_function_at(address, functions, kept);
  }
  return join({kept.begin(), kept.end()}, "\n");
}

// Anyone can write to /tmp, so a perf map may be a link or someone else's private file. Root must
// not copy into a user's recording what that user cannot read.
Fd open_if_readable_by(const std::string& path, uid_t user) {
  Fd fd(open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  struct stat status {};
  if (fstat(fd.get(), &status) != 0 || !S_ISREG(status.st_mode)) return Fd();
  const bool readable = user == 0 || status.st_uid == user || (status.st_mode & S_IROTH) != 0;
  return readable ? std::move(fd) : Fd();
}

void save_functions_and_lines(UsedBinary binary, perfdata::SideChunks& chunks) {
  const SymbolTable table = SymbolTable::from_elf(binary.file, binary.debug_file);
  chunks.add_functions(binary.key, table.list_functions_at(binary.offsets));
  if (!binary.wants_lines) return;

  DebugInfo debug_info(binary.debug_file ? *binary.debug_file : binary.file);
  if (debug_info.empty()) return;
  std::map<uint64_t, SourceLines> lines;
  for (const uint64_t offset : binary.offsets)
    lines[offset] = debug_info.lines_at(table.address_of(offset).value_or(0));
  chunks.add_source_lines(binary.key, format_source_lines(lines));
}

}  // namespace

// Each binary is closed when it is done with, so that only one's tables are in memory at a time.
void save_symbols(NeededSymbols needed, uid_t owner, perfdata::SideChunks& chunks) {
  for (UsedBinary& binary : needed.binaries) save_functions_and_lines(std::move(binary), chunks);
  chunks.add_kernel_symbols(kallsyms_lines_for(needed.kernel_addresses));
  chunks.add_binary(kVdso, own_vdso());
  for (const uint32_t pid : needed.pids_with_generated_code) {
    const std::string path = perf_map_path(pid);
    if (const Fd map = open_if_readable_by(path, owner))
      chunks.add_perf_map(pid, read_all(map, path));
  }
}

}  // namespace weave::symbols
