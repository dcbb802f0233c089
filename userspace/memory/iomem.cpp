#include "memory/iomem.h"

#include <algorithm>
#include <charconv>

#include "base/error.h"
#include "base/saved_text.h"
#include "base/strings.h"
#include "base/text.h"

namespace weave::memory {
namespace {

constexpr std::string_view kBlank = " \t";
// Mail and Markdown put these before the lines that they quote.
constexpr std::string_view kMargin = " \t>|#";
constexpr size_t kMaxDepth = 64;

void skip(std::string_view& text, std::string_view characters) {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(characters)));
}

bool take_address(std::string_view& text, uint64_t& address, char separator) {
  skip(text, kBlank);
  if (text.starts_with("0x") || text.starts_with("0X")) text.remove_prefix(2);
  const auto [end, error] = std::from_chars(text.begin(), text.end(), address, 16);
  text = {end, text.end()};
  skip(text, kBlank);
  if (error != std::errc() || !text.starts_with(separator)) return false;
  text.remove_prefix(1);
  return true;
}

std::optional<Resource> parse_line(std::string_view line) {
  Resource resource{};
  skip(line, kMargin);
  if (!take_address(line, resource.start, '-') || !take_address(line, resource.last, ':'))
    return {};
  // The kernel's labels have single spaces, so longer runs come from an editor and are collapsed.
  for (skip(line, kBlank); !line.empty(); skip(line, kBlank)) {
    const std::string_view word = line.substr(0, line.find_first_of(kBlank));
    if (!resource.label.empty()) resource.label += ' ';
    resource.label += word;
    line.remove_prefix(word.size());
  }
  return resource;
}

// Returns true for a blank line, a comment, a code fence, or the command that printed the map.
bool is_decoration(std::string_view line) {
  skip(line, " \t>|");
  return line.empty() || line.starts_with('#') || line.starts_with("```") ||
         line.ends_with("/proc/iomem");
}

// A resource's parent is the nearest of the previous row and its ancestors that holds all of its
// addresses. This does not rely on the indentation, which is often lost.
void attach(Resource resource, std::vector<Resource>& resources) {
  std::optional<size_t> parent;
  if (!resources.empty()) parent = resources.size() - 1;
  while (parent &&
         (resource.start < resources[*parent].start || resource.last > resources[*parent].last ||
          resources[*parent].depth == kMaxDepth)) {
    parent = resources[*parent].parent;
  }
  resource.parent = parent;
  resource.depth = parent ? resources[*parent].depth + 1 : 0;
  resources.push_back(std::move(resource));
}

}  // namespace

std::vector<Resource> parse_iomem(std::string_view text, const std::string& file) {
  const std::string plain = to_plain_text(text);
  std::vector<Resource> resources;
  bool has_zero_rows = false;
  size_t line_number = 0;
  for (std::string_view rest = plain; !rest.empty();) {
    const std::string_view line = take_until(rest, '\n');
    ++line_number;

    std::optional<Resource> resource = parse_line(line);
    if (!resource && is_decoration(line)) continue;
    if (!resource || resource->last < resource->start) {
      throw Error("{}, line {}: expected a row of /proc/iomem, 'START-END : LABEL', but found '{}'",
                  file, line_number, elide(printable(line), 60));
    }
    // A real map may have a few rows of zeros, for PCI windows that were not assigned.
    if (resource->last == 0) {
      has_zero_rows = true;
    } else {
      attach(std::move(*resource), resources);
    }
  }
  if (resources.empty() && has_zero_rows) {
    throw Error(
        "every address in {} is zero, because the map was read without root. Use sudo, or save it "
        "with 'sudo cat /proc/iomem >FILE' on the recorded machine and pass --iomem FILE.",
        file);
  }
  if (resources.empty()) throw Error("{} is empty: it should be a copy of /proc/iomem", file);
  return resources;
}

}  // namespace weave::memory
