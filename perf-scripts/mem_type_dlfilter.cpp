// A dlfilter for stock perf, which keeps only the samples whose physical address is in certain
// types of memory:
//
//   perf script --dlfilter weave-mem-type.so --dlarg 'CXL Memory' [--dlarg iomem=FILE]
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <set>
#include <span>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/file.h"
#include "base/strings.h"
#include "base/text.h"
#include "memory/map_source.h"
#include "perfdata/reader.h"

extern "C" {
#include <perf/perf_dlfilter.h>

perf_dlfilter_fns perf_dlfilter_fns;
}

namespace weave {
namespace {

struct Filter {
  memory::MemoryMap map;
  std::set<std::string> types;
};

// The options of `perf script` that take no value, and so may come before -i in one word, as in
// -fi.
constexpr std::string_view kShortFlags = "fvGLDI";

// The dlfilter interface does not say which file perf reads, so this looks at perf's own arguments.
// As perf does, it defaults to standard input if that is a pipe, and otherwise to perf.data.
std::string perf_input() {
  struct stat status {};
  std::string input =
      fstat(STDIN_FILENO, &status) == 0 && S_ISFIFO(status.st_mode) ? "-" : "perf.data";
  const std::string command_line = read_file("/proc/self/cmdline").value_or("");
  for (std::string_view rest = command_line; !rest.empty();) {
    const std::string_view argument = take_until(rest, '\0');
    const size_t letter =
        argument.starts_with('-') ? argument.find_first_not_of(kShortFlags, 1) : std::string::npos;
    const bool has_short_option = letter != std::string::npos && argument[letter] == 'i';
    if (argument == "--input" || (has_short_option && letter + 1 == argument.size())) {
      input = take_until(rest, '\0');
    } else if (has_short_option) {
      input = argument.substr(letter + 1);
    } else if (argument.starts_with("--input=")) {
      input = argument.substr(argument.find('=') + 1);
    }
  }
  return input;
}

memory::MemoryMap map_for_input(const std::string& iomem) {
  if (!iomem.empty()) return memory::read_map(iomem).map;
  const std::string input = perf_input();
  struct stat status {};
  if (input == "-" || (stat(input.c_str(), &status) == 0 && S_ISFIFO(status.st_mode))) {
    throw Error("a pipe's memory map is unknown. Name it with --dlarg iomem=FILE.");
  }
  perfdata::Reader reader(input);
  reader.read_header();
  Warnings warnings;
  try {
    memory::MemoryMap map = memory::find_map(reader, "", warnings).map;
    for (const std::string& warning : warnings) print_message("warning: " + warning);
    return map;
  } catch (const Error& error) {
    throw Error("{} (Here that is --dlarg iomem=FILE.)", error.what());
  }
}

// A type must be one that we know by name, or one that occurs in this map.
void check_types(const Filter& filter) {
  std::set<std::string> valid(memory::known_types().begin(), memory::known_types().end());
  for (const auto& range : filter.map.pieces()) valid.insert(range.type);
  bool all_valid = !filter.types.empty();
  for (const std::string& type : filter.types) all_valid = all_valid && valid.contains(type);
  if (all_valid) return;
  std::string list;
  for (const char* type : memory::known_types()) list += fmt::format("'{}', ", type);
  throw Error("--dlarg must name a memory type: {}'N/A', or an outermost label of the map", list);
}

Filter make_filter(std::span<char* const> arguments) {
  std::string iomem;
  std::set<std::string> types;
  for (const std::string_view argument : arguments) {
    if (argument.starts_with("iomem=")) {
      iomem = argument.substr(argument.find('=') + 1);
    } else {
      types.emplace(argument);
    }
  }
  Filter filter = {.map = map_for_input(iomem), .types = std::move(types)};
  check_types(filter);
  return filter;
}

}  // namespace
}  // namespace weave

// perf calls the functions below by name. perf_dlfilter.h declares them.

int start(void** data, void* ctx) {
  try {
    int count = 0;
    char** arguments = perf_dlfilter_fns.args(ctx, &count);
    *data = new weave::Filter(weave::make_filter({arguments, static_cast<size_t>(count)}));
    return 0;
  } catch (const std::exception& error) {
    weave::print_message(error.what());
    return -EINVAL;
  }
}

// perf keeps the sample if this returns 0, and drops it if this returns 1.
int filter_event_early(void* data, const perf_dlfilter_sample* sample, void* /*ctx*/) {
  const auto& filter = *static_cast<const weave::Filter*>(data);
  return filter.types.contains(filter.map.type_of(sample->phys_addr)) ? 0 : 1;
}

int stop(void* data, void* /*ctx*/) {
  delete static_cast<weave::Filter*>(data);
  return 0;
}

const char* filter_description(const char** long_description) {
  *long_description =
      "Give each type as a --dlarg, such as 'CXL Memory'. The map is found as by 'perf weave mem'; "
      "--dlarg iomem=FILE names another.";
  return "Keep the samples of some memory types (perf-weave)";
}
