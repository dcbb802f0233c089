#include "session/doctor.h"

#include <nlohmann/json.hpp>

#include "cli/verbs.h"
#include "export/table.h"

namespace weave::cli {

int doctor(const std::string& root, bool json) {
  using Json = nlohmann::ordered_json;
  using output::Table;
  Json all = {{"version", 1}, {"warnings", Json::array()}, {"findings", Json::array()}};
  Table table({{"capability", Table::kText}, {"", Table::kText}, {"finding", Table::kProse}});
  for (const session::Finding& finding : session::examine(root)) {
    all["findings"].push_back(
        {{"capability", finding.capability}, {"ok", finding.ok}, {"text", finding.text}});
    table.add({finding.capability, finding.ok ? "ok" : "no", finding.text});
  }
  print(
      json ? all.dump(2, ' ', true, Json::error_handler_t::replace) + "\n" : table.render(SIZE_MAX),
      {});
  return 0;
}

}  // namespace weave::cli
