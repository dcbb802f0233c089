// rocprofv3's default output is a SQLite database in the "rocpd" schema. We cannot read it, but we
// recognise it, so as to tell the user how to convert it.
#include "base/error.h"
#include "import/formats.h"

namespace weave::importers {
namespace {

void refuse(const InputFiles& input, Importer& /*importer*/) {
  throw Error(
      "{} is a rocpd database. Convert it with 'rocpd convert -f csv', or run rocprofv3 with "
      "--output-format csv or json.",
      input.path);
}

}  // namespace

const Format kRocpd = {.name = "rocpd", .syntax = Syntax::kSqlite, .read = refuse};

}  // namespace weave::importers
