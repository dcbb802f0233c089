#include "import/other_formats.h"

#include <fmt/core.h>

namespace weave::importers {
namespace {

using namespace std::string_view_literals;

struct OtherFormat {
  const char* what;
  const char* remedy;  // FILE stands for the file.
  std::string_view magic = {};
  size_t offset = 0;
  std::string_view text = {};  // A format without a magic number has this near its start.
};

constexpr const char* kNsysExport = "Convert it with 'nsys export --type sqlite FILE'";

constexpr OtherFormat kOtherFormats[] = {
    {"a report of Nsight Systems", kNsysExport, "NVIDIA Tegra Profiler Report"},
    {"a report of Nsight Compute, which has no timeline",
     "Profile with 'nsys profile', and run 'nsys export --type sqlite'", "NVR\0"sv},
    {"an HDF5 file", "If Nsight Systems wrote it, use 'nsys export --type sqlite'", "\x89HDF"},
    {"a Parquet file", "If Nsight Systems wrote it, use 'nsys export --type sqlite'", "PAR1"},
    {"a zip archive", "Unpack it with 'unzip FILE', and name the trace or its folder", "PK\3\4"},
    {"a tar archive", "Unpack it with 'tar xf FILE', and name the trace or its folder", "ustar",
     257},
    {"compressed with zstd", "Unpack it first, or pipe it in with 'zstd -dc FILE |' and -i -",
     "\x28\xb5\x2f\xfd"},
    {"compressed with xz", "Unpack it first, or pipe it in with 'xz -dc FILE |' and -i -",
     "\xfd\x37zXZ"},
    {"compressed with bzip2", "Unpack it first, or pipe it in with 'bzip2 -dc FILE |' and -i -",
     "BZh"},
    {"a pointer of Git LFS", "Get the file itself with 'git lfs pull'", "version https://git-lfs"},
    {.what = "a table of the first rocprof",
     .remedy = "Profile with 'rocprofv3 --runtime-trace -- CMD'",
     .text = "BeginNs"},
    {.what = "a table of 'nsys stats'",
     .remedy = "Name the .sqlite file that it left beside the report",
     .text = "Start (ns)"},
    {.what = "a summary of 'nsys stats'",
     .remedy = "Name the .sqlite file that it left beside the report",
     .text = "Total Time (ns)"},
    {.what = "a summary of rocprofv3, which has no timeline",
     .remedy = "Name its folder, or its kernel_trace.csv",
     .text = "TotalDurationNs"},
    {.what = "a trace with other text before its JSON",
     .remedy = "Remove that text",
     .text = "\"traceEvents\""},
    {.what = "a trace with other text before its JSON",
     .remedy = "Remove that text",
     .text = "\"rocprofiler-sdk-tool\""},
    {.what = "a pickle, such as PyTorch's memory snapshot",
     .remedy = "Name the file that torch.profiler's export_chrome_trace() writes",
     .magic = "\x80\4\x95"},
};

// A Perfetto trace is a list of packets, each of which is field 1 of a protobuf.
bool is_perfetto_trace(std::string_view start) {
  constexpr int kPacketsToCheck = 3;
  const bool is_binary = start.find_first_of("\0\1\2\3\4\5\6\b"sv) != std::string_view::npos;
  size_t at = 0;
  for (int packet = 0; packet < kPacketsToCheck && at + 2 < start.size(); ++packet) {
    if (start[at] != '\n') return false;
    const auto low = static_cast<unsigned char>(start[at + 1]);
    const auto high = static_cast<unsigned char>(start[at + 2]);
    at += low < 0x80 ? 2 + low : 3 + (low & 0x7f) + (high << 7);
  }
  return is_binary && at > 0;
}

}  // namespace

std::optional<std::string> explain_other_format(const std::string& name, std::string_view start) {
  for (const OtherFormat& format : kOtherFormats) {
    const bool matches =
        format.magic.empty()
            ? start.find(format.text) != std::string_view::npos
            : start.substr(std::min(format.offset, start.size())).starts_with(format.magic);
    if (!matches) continue;
    std::string remedy = format.remedy;
    if (const size_t at = remedy.find("FILE"); at != std::string::npos) remedy.replace(at, 4, name);
    return fmt::format("{} is {}. {}.", name, format.what, remedy);
  }
  if (is_perfetto_trace(start)) {
    return fmt::format(
        "{} is a Perfetto trace. Name the recording that it was exported from, or run rocprofv3 "
        "with --output-format rocpd.",
        name);
  }
  return std::nullopt;
}

}  // namespace weave::importers
