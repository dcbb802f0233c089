// `perf weave query` runs SQL on the tables of recordings and traces.
#include "tables/query.h"

#include <filesystem>
#include <optional>
#include <system_error>

#include "base/progress.h"
#include "cli/common_options.h"
#include "cli/perf_signals.h"
#include "cli/print.h"
#include "cli/verbs.h"
#include "export/query_result.h"
#include "import/import.h"
#include "tables/schema.h"
#include "tables/source.h"

namespace weave::cli {
namespace {

class QueryVerb final : public Verb {
 public:
  void declare_options(OptionList& options) override {
    options.add_last_word("SQL", sql_, "One statement of SQLite's SQL, which may only read");
    add_trace_options(options, trace_);
    const Option json = options.add_flag("--json", json_, R"(Print {"rows": [{column: value}]})");
    const Option csv = options.add_flag("--csv", csv_, "Print CSV").excludes(json);
    options.add_flag("--schema", schema_, "List the tables and their columns, and read nothing")
        .excludes(json)
        .excludes(csv);
    options.set_footer(
        "The text shortens long names; --json and --csv do not. For example:\n"
        "  perf weave query 'SELECT name, sum(duration_ns) FROM kernels GROUP BY name'");
  }

  int run() override {
    if (schema_) {
      for (const tables::Table& table : tables::all_tables()) print(create_statement(table));
      return 0;
    }
    std::error_code ignored;
    if (sql_.empty() || std::filesystem::exists(sql_, ignored))
      return wrong_usage("the last word must be the SQL");
    tables::Query::check(sql_);
    if (trace_.inputs.files.size() == 1) ignore_first_interrupt_if_piped(trace_.inputs.files[0]);
    run_query();
    return 0;
  }

 private:
  void run_query() const {
    using exporters::RowFormat;
    std::optional<Progress> progress(std::in_place);
    const timeline::Trace trace = importers::open_trace(trace_.inputs);
    analysis::Analyses analyses(trace, trace_);
    tables::Source source(analyses);
    tables::Query query(source, sql_);
    Progress::begin("running the query");
    const RowFormat format = json_ ? RowFormat::kJson : csv_ ? RowFormat::kCsv : RowFormat::kText;
    exporters::print_rows(query, format, [&](const std::string& text) {
      progress.reset();  // Its line would otherwise be drawn among the rows.
      print(text);
    });
    Warnings warnings = trace.warnings;
    if (!trace.losses.empty())
      warnings.emplace_back("some data is missing. 'SELECT * FROM losses' says what.");
    print("", warnings);
  }

  analysis::ReportOptions trace_;
  std::string sql_;
  bool json_ = false, csv_ = false, schema_ = false;
};

}  // namespace

std::unique_ptr<Verb> make_query_verb() { return std::make_unique<QueryVerb>(); }

}  // namespace weave::cli
