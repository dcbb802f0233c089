// Builds the content of a file, such as a script or a BPF object, into the program.
#pragma once

#include <string_view>

// Defines name(), which gives the content that a file had at build time. `name` must be unique in
// the program, and the build must list the file in the source's OBJECT_DEPENDS.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define WEAVE_EMBED(name, path)                                                             \
  asm(".pushsection .rodata\n.balign 8\n" #name "_start: .incbin \"" path "\"\n" #name      \
      "_end:\n.popsection");                                                                \
  extern "C" __attribute__((visibility("hidden"))) const char name##_start[], name##_end[]; \
  static std::string_view name() {                                                          \
    return {name##_start, static_cast<size_t>(name##_end - name##_start)};                  \
  }
// NOLINTEND(bugprone-macro-parentheses)
