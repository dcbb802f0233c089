#include <zlib.h>

#include <filesystem>

#include "base/progress.h"
#include "base/saved_text.h"
#include "base/words.h"
#include "timeline/import_parts.h"
#include "timeline/unpacked_text.h"

namespace weave::timeline {
namespace {

namespace fs = std::filesystem;

enum class Content { kOther, kJson, kCsv, kDatabase };

// zlib reads plain files as they are.
using Zipped = std::unique_ptr<gzFile_s, int (*)(gzFile)>;
Zipped open_zipped(const std::string& path) {
  const Fd fd = open_regular_file(path);
  return {fd ? gzdopen(dup(fd.get()), "rb") : nullptr, gzclose};
}

Content content_of(const std::string& path) {
  std::string start(4096, '\0');
  const Zipped file = open_zipped(path);
  start.resize(file ? static_cast<size_t>(std::max(gzread(file.get(), start.data(), 4096), 0)) : 0);
  if (start.starts_with("PERFILE")) return Content::kOther;
  if (start.starts_with("SQLite format 3")) return Content::kDatabase;
  start = to_plain_text(start);
  if (trim(start).starts_with('{') || trim(start).starts_with('[')) return Content::kJson;
  return is_rocprof_csv(start) ? Content::kCsv : Content::kOther;
}

std::map<Content, Words> files_of(const std::string& path) {
  std::map<Content, Words> files;
  std::error_code none;
  if (!fs::is_directory(path, none)) {
    files[content_of(path)] = {path};
  } else if (!fs::is_regular_file(path + "/data", none)) {
    constexpr int kDeepest = 2;  // rocprofv3 makes a folder for the host, and one for each pass.
    for (fs::recursive_directory_iterator
             at(path, fs::directory_options::skip_permission_denied, none),
         end;
         at != end; at.increment(none)) {
      if (at.depth() >= kDeepest) at.disable_recursion_pending();
      if (at->is_regular_file(none)) files[content_of(at->path())].push_back(at->path());
    }
  }
  files.erase(Content::kOther);
  for (auto& [content, paths] : files) std::ranges::sort(paths);
  return files;
}

void import_json(const std::string& path, Importer& importer) {
  const UnpackedText text(path, simdjson::SIMDJSON_PADDING);
  Progress::begin("parsing JSON");
  simdjson::dom::parser parser;
  const Json root = parser.parse(text.text().data(), text.text().size(), false);
  if (root.error() == simdjson::DEPTH_ERROR)
    throw Error("{} is nested too deeply to be a trace", path);
  if (root.error() == simdjson::MEMALLOC || root.error() == simdjson::CAPACITY)
    throw Error("{} is too large to parse in the memory that is allowed", path);
  if (root.error() != simdjson::SUCCESS)
    throw Error("{} is not valid JSON, and may be cut off: {}", path,
                simdjson::error_message(root.error()));
  if (root["rocprofiler-sdk-tool"].is_array()) return import_rocprof_json(root, importer);
  if (root["traceEvents"].is_array() || (root.is_array() && root.at(0)["ph"].is_string()))
    return import_kineto(root, path, importer);
  throw Error("{} is JSON, but not a perf.data file or a trace of rocprofv3 or PyTorch", path);
}

bool plausible(uint64_t start, uint64_t end, Recording& recording, std::string_view stream) {
  if (start <= end) return true;
  recording.lose(stream, "an end before the start", 1);
  return false;
}

}  // namespace

void Importer::kernel(Operation operation, std::string_view name) {
  if (!plausible(operation.start, operation.end, result.recording, "kernels")) return;
  operation.kind = OperationKind::kKernel;
  operation.kernel_id = kernel_names.id(name);
  if (!std::exchange(named[{operation.emitter.key(), operation.kernel_id}], true))
    result.recording.names.add_name(operation.emitter, operation.kernel_id, name);
  sink.operation(operation);
}

void Importer::copy(const Operation& operation) {
  if (plausible(operation.start, operation.end, result.recording, "copies"))
    sink.operation(operation);
}

void Importer::call(ApiCall call) {
  if (plausible(call.start, call.end, result.recording, "API calls")) sink.api_call(call);
}

void Importer::range(const Range& range) {
  if (range.start == range.end) return sink.mark(range);
  if (plausible(range.start, range.end, result.recording, "ranges")) sink.range(range);
}

void Importer::count(std::string_view name, const Operation& dispatch, double value) {
  const std::string instance = fmt::format("agent {}", dispatch.agent);
  const uint32_t id = counter_keys.id(fmt::format("{} {}", instance, name));
  if (id == result.recording.series.size())
    result.recording.series.push_back({"rocprofv3", std::string(name), instance, ""});
  sink.counter_point({0, value, dispatch.end, id, CounterPoint::Kind::kIncrease});
}

void Importer::set_clock(std::optional<uint64_t> wall_offset) {
  if (on_clock) std::exchange(on_clock, {})(result.host, wall_offset);
}

OperationKind copy_kind_of(std::string_view direction) {
  const auto has = [&](std::string_view one, std::string_view other) {
    return direction.find(one) != std::string_view::npos ||
           direction.find(other) != std::string_view::npos;
  };
  if (has("HtoD", "HOST_TO_DEVICE")) return OperationKind::kToDevice;
  if (has("DtoH", "DEVICE_TO_HOST")) return OperationKind::kToHost;
  if (has("DtoD", "DEVICE_TO_DEVICE") || has("PtoP", "PEER")) return OperationKind::kOnDevice;
  return has("Memset", "FILL") ? OperationKind::kFill : OperationKind::kOtherCopy;
}

std::optional<uint64_t> number_in(const Json& value) {
  if (value.is_uint64()) return value.get_uint64().value_unsafe();
  const std::string_view text = text_in(value);  // As in "stream 7".
  return to_number(text.substr(text.rfind(' ') + 1));
}

std::string_view text_in(const Json& value) {
  return value.is_string() ? value.get_string().value_unsafe() : "";
}

std::vector<Json> items_in(const Json& value) {
  std::vector<Json> items;
  if (!value.is_array()) return items;
  const simdjson::dom::array array = value.get_array().value_unsafe();
  for (simdjson::dom::element item : array) items.emplace_back(simdjson::dom::element(item));
  return items;
}

symbols::Frame imported_frame(std::string_view name) {
  const size_t colon = name.find("): ");
  if (colon == std::string_view::npos) return {std::string(name), "[PyTorch]"};
  return {std::string(name.substr(colon + 3)), std::string(name.substr(0, name.rfind('(', colon))),
          symbols::Frame::Kind::kPython};
}

bool is_import(const std::string& path) { return !files_of(path).empty(); }

Imported read_import(const std::string& path, Sink& sink, const OnClock& on_clock) {
  Importer importer = {sink, on_clock};
  auto files = files_of(path);
  const Words& json = files[Content::kJson];
  if (!files[Content::kCsv].empty()) {
    import_rocprof_csv(files[Content::kCsv], importer);
  } else if (json.empty()) {
    throw Error(
        "{} is a rocpd database. Convert it with 'rocpd convert -f csv', or run rocprofv3 with "
        "--output-format csv or json.",
        path);
  } else if (json.size() > 1) {
    throw Error("{} holds {} JSON files. Name those to read: -i {} ...", path, json.size(),
                json[0]);
  } else {
    import_json(json[0], importer);
  }
  return std::move(importer.result);
}

}  // namespace weave::timeline
