// Gives each distinct string a small number, so that records can hold the number instead.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace weave {

// Ids count up from 0. The strings stay at the same address for as long as the interner lives.
class Interner {
 public:
  Interner();
  ~Interner();
  Interner(const Interner&) = delete;
  Interner& operator=(const Interner&) = delete;

  // Adds the string if it is new. For one that is already there, it allocates nothing.
  uint32_t id(std::string_view text);

  // Returns the id of a string that must already have been added.
  uint32_t find(std::string_view text) const;
  size_t size() const;
  const std::string& text(uint32_t id) const;

 private:
  // The containers are hidden, so that the files that include this do not instantiate them.
  struct Tables;
  std::unique_ptr<Tables> tables_;
};

}  // namespace weave
