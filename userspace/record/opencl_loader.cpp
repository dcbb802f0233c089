#include "record/opencl_loader.h"

#include <elf.h>
#include <fmt/core.h>
#include <sys/utsname.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "base/file.h"
#include "base/strings.h"

namespace weave::record {
namespace {

constexpr std::string_view kLoaderName = "libOpenCL.so.1";

// Returns the paths that /etc/ld.so.cache has for the loader, in its order of preference.
std::vector<std::string> paths_in_cache(std::string_view cache) {
  constexpr size_t kCountOffset = 20, kHeaderBytes = 48;
  constexpr size_t kNameOffset = 4, kPathOffset = 8, kEntryBytes = 24;
  // Before glibc 2.32, a table of an older format comes first.
  cache.remove_prefix(std::min(cache.size(), cache.find("glibc-ld.so.cache1.1")));
  if (cache.size() < kHeaderBytes) return {};

  const auto number_at = [&](size_t offset) -> size_t {
    uint32_t number = 0;
    memcpy(&number, &cache[offset], sizeof number);
    return number;
  };
  const auto text_at = [&](size_t offset) {
    std::string_view rest = cache.substr(std::min(cache.size(), number_at(offset)));
    return take_until(rest, '\0');
  };
  std::vector<std::string> paths;
  const size_t count =
      std::min(number_at(kCountOffset), (cache.size() - kHeaderBytes) / kEntryBytes);
  for (size_t i = 0; i < count; ++i) {
    const size_t entry = kHeaderBytes + i * kEntryBytes;
    if (text_at(entry + kNameOffset) == kLoaderName)
      paths.emplace_back(text_at(entry + kPathOffset));
  }
  return paths;
}

std::vector<std::string> paths_in_search_order(const std::string& root) {
  std::vector<std::string> paths;
  const auto add_folders = [&](std::string_view folders) {
    for (const std::string& folder : split(folders, ":;"))
      paths.push_back(fmt::format("{}/{}", folder, kLoaderName));
  };
  if (const char* folders = getenv("LD_LIBRARY_PATH")) add_folders(folders);
  for (const std::string& path : paths_in_cache(read_value(root + "/etc/ld.so.cache")))
    paths.push_back(path);
  utsname system{};
  uname(&system);
  add_folders(fmt::format("/usr/lib/{}-linux-gnu:/usr/lib64:/usr/lib", system.machine));
  return paths;
}

// ld.so passes over the 32-bit copy that games install.
bool is_32_bit(std::string_view library) {
  return library.starts_with(ELFMAG) && library.size() > EI_CLASS &&
         library[EI_CLASS] == ELFCLASS32;
}

}  // namespace

std::optional<OpenclLoader> find_opencl_loader(const std::string& root) {
  for (const std::string& path : paths_in_search_order(root)) {
    const std::string loader = read_value(root + path);
    if (loader.empty() || is_32_bit(loader)) continue;
    // A loader that loads layers has the name of the variable that lists them.
    return OpenclLoader{.path = path,
                        .loads_layers = loader.find("OPENCL_LAYERS") != std::string::npos};
  }
  return std::nullopt;
}

}  // namespace weave::record
