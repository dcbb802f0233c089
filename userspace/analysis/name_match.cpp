#include "analysis/name_match.h"

#include "base/glob.h"
#include "base/strings.h"
#include "symbols/demangle.h"

namespace weave::analysis {

bool matches_name(const std::string& glob, std::string_view name) {
  if (matches_glob(glob, name)) return true;
  if (const size_t cut = glob.find("..."); cut != std::string::npos)
    return matches_name("*" + glob.substr(0, cut) + "*" + glob.substr(cut + 3) + "*", name);
  const std::string plain = symbols::plain_name(name);
  std::string_view bare = std::string_view(plain).substr(0, plain.find('<'));
  if (bare.starts_with("void ")) take_word(bare);
  return matches_glob(glob, bare) || matches_glob(glob, bare.substr(bare.find_last_of(":.") + 1));
}

}  // namespace weave::analysis
