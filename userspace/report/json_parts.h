// What the writers of JSON share: those of the report, and that of `top`.
#pragma once

#include "analysis/report.h"
#include "report/json_value.h"

namespace weave::report {

inline Json null_if_empty(const std::string& text) { return text.empty() ? Json() : Json(text); }

// Starts a document with the format's version and the warnings.
Json document(const Warnings& warnings, std::initializer_list<Json::Member> members);

Json causes_json(const std::vector<analysis::IdleCause>& causes);
Json without_gpu_json(const analysis::WithoutGpu& job);
Json loss_json(const perfdata::Loss& loss);
Json absence_json(const perfdata::Absence& absence);
Json place_json(const analysis::Place& place);
void add_durations(Json& object, const Distribution& durations);

// Adds the keys on advice, predictions, steps, owners and collectives to a report's document.
void add_answers(Json& document, const analysis::Report& report);
// Adds those on dumps' windows, a hang, and the threads and the work that were left at the end.
void add_ending(Json& document, const analysis::Ending& ending);

}  // namespace weave::report
