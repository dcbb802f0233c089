// Tests demangling, the kernel's symbols, and the replay of processes' maps.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <set>

#include "symbols/demangle.h"
#include "symbols/distinct_names.h"
#include "symbols/machine.h"
#include "symbols/symbol_table.h"

namespace weave::symbols {
namespace {

using perfdata::TaskChange;

TEST(Demangle, Names) {
  EXPECT_EQ(demangle("_Z4gemmIfEvPT_i"), "void gemm<float>(float*, int)");
  EXPECT_EQ(demangle("_Z3addPf.kd"), "add(float*)");
  EXPECT_EQ(demangle("vector_add"), "vector_add");
  EXPECT_EQ(demangle("_Zbroken"), "_Zbroken");
}

TEST(Demangle, HostileNamesComeBackAsTheyAre) {
  const std::string deep = "_Z1f" + std::string(60'000, 'P') + "i";
  EXPECT_EQ(demangle(deep), deep);

  // Each parameter holds the one before it twice.
  std::string doubling = "_Z1f1AIiiE";
  for (const char before : std::string_view("0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ")) {
    doubling += fmt::format("S_IS{0}_S{0}_E", before);
  }
  EXPECT_EQ(demangle(doubling), doubling);
}

TEST(Shorten, KeepsTheFunctionThatALambdaIsIn) {
  EXPECT_EQ(
      shorten("exchange(Grid&, int)::{lambda(double*, a::B<double>&)#2}::operator()(double*) const",
              40),
      "exchange::{lambda#2}");
}

TEST(ShortenDistinctly, AddsTheWordsThatTellNamesApart) {
  const auto name = [](const char* functor) {
    return fmt::format("void at::map<4, at::native::{}, at::detail::Array<char*, 3>>(int)",
                       functor);
  };
  const std::vector<std::string> expected = {"at::map<...> [Add float]", "at::map<...> [Add half]",
                                             "at::map<...> [Mul]", "at::map<...> [Mul]", "gemm"};
  EXPECT_EQ(shorten_distinctly({name("Add<float>"), name("Add<half>"), name("Mul<float>"),
                                name("Mul<float>"), "gemm"},
                               26),
            expected);
}

TEST(ShortenDistinctly, KeepsAnyNamesApartWithinTheWidth) {
  const std::string word(50, 'x');
  std::vector<std::string> names = {"f<...>", "f<" + word + ">", "f<" + word + "*>"};
  for (int i = 0; i < 300; ++i) {
    names.push_back(fmt::format("f<{}{}{}>", word, i, word));
    names.push_back(fmt::format("f<{}, {}, {}>(int)", i % 7, word, i / 7));
  }
  for (const size_t width : {20, 40, 100}) {
    for (const Shortener shortener : {shorten, shorten_text}) {
      const std::vector<std::string> shortened = shorten_distinctly(names, width, shortener);
      EXPECT_EQ(std::set(shortened.begin(), shortened.end()).size(), names.size());
      EXPECT_EQ(shortened[0], "f<...>");
      for (const std::string& name : shortened) EXPECT_LE(name.size(), width) << name;
    }
  }
}

TEST(Shorten, GivesUpTheLeastTellingPartsFirst) {
  const std::string name = "void at::native::reduce<Op<float, Sum<float>>, 512>(Op<float>, int)";
  EXPECT_EQ(shorten(name, 100), name);
  EXPECT_EQ(shorten(name, 50), "at::native::reduce<Op<float, Sum<float>>, 512>");
  EXPECT_EQ(shorten(name, 35), "at::native::reduce<Op<...>, 512>");
  EXPECT_EQ(shorten(name, 12), "reduce<...>");
}

TEST(Kallsyms, FollowsTheKernelToAnotherAddress) {
  const std::string text = "1000 T _text\n2000 t first\n3000 T second\n9000 t helper\t[module]\n";
  EXPECT_EQ(*SymbolTable::from_kallsyms(text, "_text", 0x1000).find(0x9010), "helper");
  EXPECT_EQ(*SymbolTable::from_kallsyms(text, "_text", 0x5000).find(0x6010), "first");
  EXPECT_TRUE(SymbolTable::from_kallsyms("0000 T _text\n0000 t first\n", "_text", 0x1000).empty());
}

TaskChange change(TaskChange::Kind kind, uint64_t time, uint32_t pid) {
  TaskChange result;
  result.kind = kind;
  result.time = time;
  result.pid = pid;
  result.parent_pid = 1;
  return result;
}

TaskChange map(uint64_t time, uint64_t start, uint64_t size, const char* path) {
  TaskChange result = change(TaskChange::Kind::kMap, time, 1);
  result.start = start;
  result.size = size;
  result.file.path = path;
  return result;
}

TEST(Machine, ReplaysMapsForksAndExecsInTimeOrder) {
  const perfdata::Metadata meta;
  Machine machine(meta,
                  {change(TaskChange::Kind::kExec, 4, 1), change(TaskChange::Kind::kFork, 3, 2),
                   map(2, 20, 10, "inner"), map(1, 10, 40, "outer")});
  const auto file = [&](uint32_t pid, uint64_t address) {
    return *machine.locate(pid, address, false).file;
  };
  machine.advance_to(1);
  EXPECT_EQ(file(1, 25), "outer");
  machine.advance_to(4);
  EXPECT_EQ(file(1, 25), "[unknown]");
  EXPECT_EQ(file(2, 19), "outer");
  EXPECT_EQ(file(2, 25), "inner");
  EXPECT_EQ(file(2, 30), "outer");
  EXPECT_EQ(file(2, 50), "[unknown]");
}

}  // namespace
}  // namespace weave::symbols
