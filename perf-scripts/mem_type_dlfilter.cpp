// perf script --dlfilter weave-mem-type.so --dlarg 'CXL Memory' [--dlarg iomem=FILE]
#include <sys/stat.h>

#include <algorithm>
#include <sstream>

#include "base/text.h"
#include "memory/map_source.h"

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

// The interface does not tell which file perf reads, so this looks at perf's own arguments.
std::string perf_input() {
  struct stat status {};
  std::string input =
      fstat(STDIN_FILENO, &status) == 0 && S_ISFIFO(status.st_mode) ? "-" : "perf.data";
  std::istringstream words(read_file("/proc/self/cmdline").value_or(""));
  for (std::string word; std::getline(words, word, '\0');) {
    // -i may close a cluster of flags, as in -fi.
    const size_t flag =
        word.starts_with('-') ? word.find_first_not_of("fvGLDI", 1) : std::string::npos;
    const bool is_short = flag != std::string::npos && word[flag] == 'i';
    if (word == "--input" || (is_short && flag + 1 == word.size())) {
      std::getline(words, input, '\0');
    } else if (is_short) {
      input = word.substr(flag + 1);
    } else if (word.starts_with("--input=")) {
      input = word.substr(word.find('=') + 1);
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
    for (const std::string& warning : warnings) tell("warning: " + warning);
    return map;
  } catch (const Error& error) {
    throw Error("{} (Here that is --dlarg iomem=FILE.)", error.what());
  }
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
  Filter filter = {map_for_input(iomem), std::move(types)};

  std::set<std::string> valid(memory::known_types().begin(), memory::known_types().end());
  for (const auto& piece : filter.map.pieces()) valid.insert(piece.type);
  if (filter.types.empty() || !std::ranges::includes(valid, filter.types)) {
    std::string list;
    for (const char* type : memory::known_types()) list += fmt::format("'{}', ", type);
    throw Error("--dlarg must name a memory type: {}'N/A', or an outermost label of the map", list);
  }
  return filter;
}

}  // namespace
}  // namespace weave

int start(void** data, void* ctx) {
  try {
    int count = 0;
    char** arguments = perf_dlfilter_fns.args(ctx, &count);
    *data = new weave::Filter(weave::make_filter({arguments, static_cast<size_t>(count)}));
    return 0;
  } catch (const std::exception& error) {
    weave::tell(error.what());
    return -EINVAL;
  }
}

// 0 keeps the sample.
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
