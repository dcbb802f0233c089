// The page's lists of names and of stacks. They hold only those that the page uses, up to a limit.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/analyses.h"
#include "base/interner.h"
#include "export/chart.h"
#include "report/json_value.h"

namespace weave::exporters {

// Each function returns an index into one of the lists. Index 0 stands for none.
class PageNames {
 public:
  PageNames(analysis::Analyses& analyses, const Chart& chart);

  uint32_t name(std::string_view text);
  uint32_t label(LabelId label);
  // Returns 0 unless some slice of the chart has this label.
  uint32_t find_label(std::string_view text);
  uint32_t stack(timeline::StackId stack);

  // Nothing may be added afterwards.
  report::Json finish();

 private:
  struct Node {
    uint32_t caller = 0, function = 0, place = 0;
    bool is_own = false;
  };

  uint32_t add_node(uint32_t caller, timeline::StackId stack);

  analysis::Analyses& analyses_;
  const Chart& chart_;
  Interner names_;
  size_t name_bytes_ = 0;
  std::map<std::string_view, LabelId> labels_by_text_;
  std::vector<uint32_t> by_label_, by_stack_;  // An entry is 0 until it is first needed.
  std::vector<Node> nodes_;
};

}  // namespace weave::exporters
