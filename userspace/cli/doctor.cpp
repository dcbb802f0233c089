// `perf weave doctor` says what works on this machine, and how to fix what does not.
#include "doctor/doctor.h"

#include <cstdint>

#include "cli/common_options.h"
#include "cli/print.h"
#include "cli/verbs.h"
#include "report/json_value.h"
#include "report/text_table.h"

namespace weave::cli {
namespace {

using report::Json;
using report::TextTable;

std::string to_json(const std::vector<doctor::Finding>& findings) {
  const auto finding_to_json = [](const doctor::Finding& finding) {
    return Json::object(
        {{"capability", finding.capability}, {"ok", finding.ok}, {"text", finding.text}});
  };
  const Json document = Json::object({{"version", 1},
                                      {"warnings", Json::array()},
                                      {"findings", Json::array_of(findings, finding_to_json)}});
  return document.indented() + "\n";
}

std::string to_text(const std::vector<doctor::Finding>& findings) {
  TextTable table(
      {{"capability", TextTable::kText}, {"", TextTable::kText}, {"finding", TextTable::kProse}});
  for (const doctor::Finding& finding : findings)
    table.add({finding.capability, finding.ok ? "ok" : "no", finding.text});
  return table.render(/*width=*/SIZE_MAX);
}

class DoctorVerb final : public Verb {
 public:
  void declare_options(OptionList& options) override {
    add_json_flag(options, json_);
    options.add("--root", root_, "Examine this copy of /sys, /proc and /dev")
        .existing_directory()
        .value_name("DIR");
  }

  int run() override {
    const std::vector<doctor::Finding> findings = doctor::examine(root_);
    print(json_ ? to_json(findings) : to_text(findings));
    return 0;
  }

 private:
  bool json_ = false;
  std::string root_;
};

}  // namespace

std::unique_ptr<Verb> make_doctor_verb() { return std::make_unique<DoctorVerb>(); }

}  // namespace weave::cli
