#include "import/import.h"

#include <sched.h>

#include <algorithm>
#include <deque>
#include <future>

#include "base/progress.h"
#include "import/importer.h"
#include "import/sources.h"
#include "import/workers.h"
#include "timeline/recording.h"
#include "timeline/trace_builder.h"

namespace weave::importers {
namespace {

struct Parsed {
  std::unique_ptr<Importer> importer;
  Contents contents;
};

Parsed parse(const Source& source) {
  if (source.format == nullptr) return {};
  auto importer = std::make_unique<Importer>();
  source.format->read(source.files, *importer);
  Contents contents = importer->finish();
  return {std::move(importer), std::move(contents)};
}

// Parses the next few sources, each in a thread, while the caller adds the present one to a trace.
class ReadAhead {
 public:
  explicit ReadAhead(std::span<const Source> sources) : rest_(sources) {}

  // Throws what parsing that source has thrown.
  Parsed next() {
    // If there is only one source, or no thread can be started, get() does the work.
    const bool is_alone = running_.empty() && rest_.size() == 1;
    const auto policy =
        is_alone ? std::launch::deferred : std::launch::async | std::launch::deferred;
    for (; !rest_.empty() && running_.size() <= thread_count_; rest_ = rest_.subspan(1))
      running_.push_back(std::async(policy, parse, std::cref(rest_.front())));
    std::future<Parsed> first = std::move(running_.front());
    running_.pop_front();
    return first.get();
  }

 private:
  // Adding to the trace takes one thread, which cannot keep up with more than this many.
  static size_t count_threads() {
    constexpr int kMaxThreads = 8;
    cpu_set_t cpus;
    if (sched_getaffinity(0, sizeof cpus, &cpus) != 0) return kMaxThreads;
    return static_cast<size_t>(std::min(CPU_COUNT(&cpus), kMaxThreads));
  }

  std::span<const Source> rest_;
  const size_t thread_count_ = count_threads();
  std::deque<std::future<Parsed>> running_;
};

void add_sources(const std::vector<Source>& sources, const std::string& symfs,
                 timeline::TraceBuilder& builder) {
  ReadAhead parsed_sources(sources);
  Workers workers;
  std::vector<std::string> failures;
  for (const Source& source : sources) {
    Progress::begin("reading traces", sources.size() > 1 ? sources.size() : 0);
    Progress::reach(static_cast<uint64_t>(&source - sources.data()));
    Parsed parsed;
    try {
      parsed = parsed_sources.next();
    } catch (const Error& error) {
      // One bad file does not cost the rest of its folder.
      if (source.folder.empty()) throw;
      failures.emplace_back(error.what());
      continue;
    }
    if (source.format == nullptr) {
      builder.add_recording(source.name, symfs, source.recording_pipe.get());
      continue;
    }
    const Workers::Verdict verdict =
        workers.identify(source.name, parsed.importer->origin, parsed.contents,
                         builder.input_count(), builder.warnings());
    if (verdict.is_copy) continue;
    builder.add_events(
        source.name,
        [&](timeline::Sink& sink) { return parsed.importer->replay(sink, verdict.first_file); },
        verdict.worker);
  }
  if (builder.input_count() == 0 && !failures.empty()) throw Error("{}", failures[0]);
  for (const std::string& failure : failures) builder.warnings().push_back("left out: " + failure);
}

}  // namespace

bool is_import(const std::string& path) {
  Warnings ignored;
  return find_sources({path}, ignored)[0].format != nullptr;
}

timeline::Trace open_trace(const timeline::TraceOptions& options) {
  Warnings warnings;
  const std::vector<Source> sources = find_sources(options.files, warnings);
  return open_trace(sources, options, warnings);
}

timeline::Trace open_trace(const std::vector<Source>& sources,
                           const timeline::TraceOptions& options, const Warnings& warnings) {
  const auto add_inputs = [&](timeline::TraceBuilder& builder) {
    if (options.whole_range_names) builder.keep_whole_range_names();
    builder.warnings() = warnings;
    add_sources(sources, options.symfs, builder);
  };
  // A trace keeps the first input's clock if it can. A pipe allows no second try.
  if (sources.size() == 1 ||
      std::none_of(sources.begin(), sources.end(), std::mem_fn(&Source::is_pipe))) {
    try {
      return {add_inputs, timeline::TraceClock::kOfFirstInput};
    } catch (const timeline::BeforeClockStarted&) {
      return {add_inputs, timeline::TraceClock::kWall};
    }
  }
  return {add_inputs, timeline::TraceClock::kWall};
}

}  // namespace weave::importers
