// Writes the top of the page as JSON. Its sentences are those of the text report.
#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "export/chart_maker.h"
#include "export/page_parts.h"
#include "report/advice_text.h"
#include "report/findings.h"
#include "report/idle_phrases.h"
#include "report/numbers.h"

namespace weave::exporters {
namespace {

// Past this many, only the steps whose excess is known are listed.
constexpr size_t kMaxSteps = 50'000;

class SummaryWriter {
 public:
  SummaryWriter(const timeline::Trace& trace, const analysis::Report& report,
                const Landmarks& landmarks, const TaskNames& names)
      : trace_(trace), report_(report), landmarks_(landmarks), names_(names) {}

  // The findings keep their order. Any advice for which they have no room follows the last that
  // they do have.
  Json findings_json() const {
    std::vector<std::string> advice_texts;
    advice_texts.reserve(report_.answers.advice.size());
    for (const analysis::Advice& advice : report_.answers.advice)
      advice_texts.push_back(report::advice_text(report_, advice));
    std::vector<std::string> texts = report::findings(report_);
    size_t after_advice = 0;
    for (size_t i = 0; i < texts.size(); ++i) {
      if (std::ranges::count(advice_texts, texts[i]) > 0) after_advice = i + 1;
    }
    for (const std::string& text : advice_texts) {
      if (std::ranges::count(texts, text) == 0)
        texts.insert(texts.begin() + static_cast<ptrdiff_t>(after_advice++), text);
    }
    return Json::array_of(texts, [&](const std::string& text) {
      const auto advice = std::ranges::find(advice_texts, text);
      if (advice != advice_texts.end())
        return advice_json(text, static_cast<size_t>(advice - advice_texts.begin()));
      Json json = Json::object({{"text", text}});
      if (landmarks_.straggler && text == report::straggler_text(report_))
        json.set("place", landmark_json(*landmarks_.straggler));
      return json;
    });
  }

  // A step is [index, start, length, busy time, category], and then any text on its excess.
  Json steps_json() const {
    const analysis::Steps& steps = report_.steps;
    Json list = Json::array();
    for (size_t index = 0; index < steps.list.size(); ++index) {
      const auto excess = steps.excess.find(index);
      if (index >= kMaxSteps && excess == steps.excess.end()) continue;
      const analysis::Step& step = steps.list[index];
      Json json = Json::array(index, page_time(trace_, step.start), step.ns, step.busy_ns,
                              category_of_step(steps, index));
      if (excess != steps.excess.end()) json.push_back(excess_text(excess->second));
      list.push_back(std::move(json));
    }
    return Json::object({{"count", steps.list.size()},
                         {"median_ns", steps.median_ns},
                         {"usual_category", CategoryId{category::kStep}},
                         {"warm_up_category", CategoryId{category::kWarmUp}},
                         {"list", std::move(list)}});
  }

  Json gaps_json() const {
    return Json::array_of(landmarks_.gaps, [&](const LongGap& gap) {
      const auto share_json = [](const Share& share) {
        return Json::array(share.category, share.ns);
      };
      return Json::object({{"ns", gap.ns},
                           {"place", landmark_json(gap.landmark)},
                           {"causes", Json::array_of(gap.causes, share_json)},
                           {"text", fmt::format("{} {}", report::percent(gap.largest.ns, gap.ns),
                                                report::describe(gap.largest))}});
    });
  }

 private:
  Json advice_json(const std::string& text, size_t index) const {
    const uint64_t gain_ns = report_.answers.advice[index].gain_ns;
    const std::optional<Landmark>& landmark = landmarks_.advice[index];
    return Json::object({{"text", text},
                         {"gain_ns", gain_ns},
                         {"gain", report::percent(gain_ns, report_.answers.run_ns)},
                         {"place", landmark ? landmark_json(*landmark) : Json()}});
  }

  Json landmark_json(const Landmark& landmark) const {
    Json group;
    if (landmark.device) group = names_.gpu(*landmark.device);
    if (landmark.call != nullptr) group = names_.thread(landmark.call->pid, landmark.call->tid);
    return Json::object({{"start", page_time(trace_, landmark.time.start)},
                         {"end", page_time(trace_, landmark.time.end)},
                         {"what", landmark.what},
                         {"kind", key_of(landmark.lane)},
                         {"group", std::move(group)}});
  }

  const timeline::Trace& trace_;
  const analysis::Report& report_;
  const Landmarks& landmarks_;
  const TaskNames& names_;
};

}  // namespace

Json page_summary(const timeline::Trace& trace, const analysis::Report& report,
                  const Landmarks& landmarks, const TaskNames& task_names) {
  const SummaryWriter writer(trace, report, landmarks, task_names);
  return Json::object({{"title", title_of(trace)},
                       {"findings", writer.findings_json()},
                       {"warnings", Json::array_of(report.warnings, printable)},
                       {"steps", writer.steps_json()},
                       {"gaps", writer.gaps_json()}});
}

}  // namespace weave::exporters
