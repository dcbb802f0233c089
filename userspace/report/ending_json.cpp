// The keys of the JSON report on a dump's window, a hang, and what was left at the end.
#include "report/json_parts.h"

namespace weave::report {
namespace {

using analysis::PresentThread;
using analysis::ProcessEnd;
using perfdata::DumpCause;

const char* key_of(DumpCause cause) {
  switch (cause) {
    case DumpCause::kEnd:
      return "end";
    case DumpCause::kRequest:
      return "request";
    case DumpCause::kIdleGpu:
      return "idle_gpu";
    case DumpCause::kUnfinishedWork:
      return "unfinished_work";
    case DumpCause::kSlowStep:
      return "slow_step";
    case DumpCause::kInterval:
      return "interval";
  }
  return "unknown";
}

Json null_if_zero(uint64_t value) { return value != 0 ? Json(value) : Json(); }

Json window_json(const analysis::InputWindow& dump) {
  const perfdata::DumpWindow& window = dump.window;
  return Json::object({{"file", dump.file},
                       {"start_ns", window.start},
                       {"end_ns", window.end},
                       {"wanted_ns", window.wanted_ns},
                       {"cause", key_of(window.cause)},
                       {"trigger_ns", null_if_zero(window.trigger_ns)},
                       {"limit_bytes", null_if_zero(uint64_t{window.limit_kib} << 10)}});
}

Json thread_json(const PresentThread& thread) {
  const bool is_known = thread.is_blocked || thread.cause != analysis::Cause::kUnknown;
  return Json::object(
      {{"pid", thread.pid},
       {"tid", thread.tid},
       {"name", thread.name},
       {"host", thread.host},
       {"rank", thread.rank},
       {"state", !is_known ? Json() : Json(thread.is_blocked ? "blocked" : "running")},
       {"cause", analysis::key_of(thread.cause)},
       {"collective", null_if_empty(thread.collective)},
       {"call", null_if_empty(thread.call)},
       {"ns", is_known ? Json(thread.ns) : Json()},
       {"may_be_longer", thread.may_be_longer},
       {"where", place_json(thread.place)},
       {"stack", thread.stack.empty() ? Json() : Json::array_of(thread.stack, place_json)}});
}

Json awaited_json(const analysis::AwaitedThread& awaited) {
  Json object = thread_json(awaited.thread);
  object.set("is_guess", awaited.is_guess);
  return object;
}

Json work_json(const analysis::UnfinishedRow& work) {
  return Json::object({{"name", null_if_empty(work.name)},
                       {"is_graph", work.is_graph},
                       {"pid", work.pid},
                       {"device", work.gpu},
                       {"host", work.host},
                       {"rank", work.rank},
                       {"launched_ns", work.launched_at},
                       {"ns", work.ns},
                       {"may_have_finished", work.may_have_finished},
                       {"launched_by", place_json(work.launched_by)}});
}

Json process_json(const ProcessEnd& process) {
  return Json::object({{"pid", process.pid},
                       {"host", process.host},
                       {"rank", process.rank},
                       {"has_exited", process.has_exited},
                       {"stalled_ns", null_if_zero(process.stalled_ns)},
                       {"idle_device", process.idle_gpu},
                       {"work", process.stuck ? work_json(*process.stuck) : Json()},
                       {"candidates", process.stuck ? Json(process.candidates) : Json()},
                       {"collective", null_if_empty(process.collective)},
                       {"thread", process.thread ? thread_json(*process.thread) : Json()},
                       {"blocked_on", Json::array_of(process.awaited, awaited_json)}});
}

Json hang_json(const analysis::Ending& ending) {
  if (ending.hang.empty()) return {};
  return Json::object({{"processes", Json::array_of(ending.hang, process_json)},
                       {"missing_ranks", ending.missing_ranks},
                       {"exit_status", null_if_zero(ending.exit_status)}});
}

}  // namespace

void add_ending(Json& document, const analysis::Ending& ending) {
  document.set({{"window", ending.windows.empty() ? Json() : window_json(ending.windows[0])},
                {"windows", Json::array_of(ending.windows, window_json)},
                {"hang", hang_json(ending)},
                {"threads_at_end", Json::long_array_of(ending.threads, thread_json)},
                {"unfinished", Json::long_array_of(ending.unfinished, work_json)}});
}

}  // namespace weave::report
