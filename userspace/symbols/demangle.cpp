#include "symbols/demangle.h"

#include <pthread.h>

#include <csetjmp>

#include "base/text.h"

#define HAVE_DECL_BASENAME 1  // Else libiberty declares one that clashes with libc's.
#include <libiberty/demangle.h>

namespace weave::symbols {
namespace {

constexpr std::string_view kAnonymous = "(anonymous namespace)::";

// Back-references let a short name expand without bound.
constexpr size_t kMaxDemangled = size_t{1} << 20;
constexpr size_t kMaxMangled = size_t{1} << 16;

// The demangler takes stack in proportion to a name, which is why __cxa_demangle refuses those
// over 1 KiB. GPU templates are often longer, and get a thread with room for them.
constexpr size_t kLongName = 1024;
constexpr size_t kStackPerByte = 1024;

struct Job {
  std::string mangled;
  std::string result;
  jmp_buf too_long;
};

void* run_job(void* argument) {
  auto* const job = static_cast<Job*>(argument);
  const auto append = [](const char* text, size_t size, void* opaque) {
    auto* self = static_cast<Job*>(opaque);
    if (self->result.append(text, size).size() > kMaxDemangled) longjmp(self->too_long, 1);
  };
  // The callback form allocates nothing, so jumping out of it leaks nothing.
  if (setjmp(job->too_long) == 0) {
    constexpr int kOptions = DMGL_PARAMS | DMGL_ANSI | DMGL_NO_RECURSE_LIMIT;
    if (cplus_demangle_v3_callback(job->mangled.c_str(), kOptions, append, job) != 0)
      return nullptr;
  }
  job->result.clear();
  return nullptr;
}

void run_on_large_stack(Job& job) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, (kLongName + job.mangled.size()) * kStackPerByte);
  pthread_t thread{};
  if (pthread_create(&thread, &attributes, run_job, &job) == 0) pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

std::string without_parameters(std::string_view name) {
  size_t at = name.rfind(')');
  if (at == std::string_view::npos || name.find("::", at) != std::string_view::npos) {
    return std::string(name);
  }
  for (int depth = 0; at > 0; --at) {
    depth += name[at] == ')' ? 1 : name[at] == '(' ? -1 : 0;
    if (depth == 0) return std::string(name.substr(0, at));
  }
  return std::string(name);
}

std::string without_templates_below(std::string_view name, int levels) {
  std::string out;
  int depth = 0;
  for (const char c : name) {
    if (c == '>' && depth > 0) --depth;
    if (depth <= levels) out += c;
    if (c == '<' && ++depth == levels + 1) out += "...";
  }
  return depth == 0 ? out : std::string(name);  // Unbalanced: an operator.
}

}  // namespace

std::string demangle(std::string_view name) {
  if (!name.starts_with("_Z") || name.size() > kMaxMangled) return std::string(name);
  Job job{};
  job.mangled = name.ends_with(".kd") ? name.substr(0, name.size() - 3) : name;  // AMD's suffix
  if (name.size() < kLongName) {
    run_job(&job);
  } else {
    run_on_large_stack(job);
  }
  return job.result.empty() ? std::string(name) : job.result;
}

std::string plain_name(std::string_view demangled) {
  std::string name = without_parameters(demangled.substr(0, demangled.find(" [clone ")));
  for (const char* suffix : {".constprop.", ".isra.", ".part.", ".cold", ".llvm.", ".lto_priv."})
    name.resize(std::min(name.size(), name.find(suffix)));
  for (size_t at = 0; (at = name.find(kAnonymous, at)) != std::string::npos;)
    name.erase(at, kAnonymous.size());
  return name;
}

std::string shorten(std::string_view name, size_t width) {
  std::string text = printable(name);
  const auto too_long = [&] { return columns(text) > width; };

  if (too_long() && text.starts_with("void ")) text.erase(0, 5);
  if (too_long()) text = without_parameters(text);
  for (size_t at = 0; too_long() && (at = text.find(kAnonymous, at)) != std::string::npos;) {
    text.erase(at, kAnonymous.size());
  }
  for (int levels = 3; levels >= 0 && too_long(); --levels) {
    text = without_templates_below(text, levels);
  }
  for (size_t scope = 0; too_long() && (scope = text.find("::")) < text.find('<');) {
    text.erase(0, scope + 2);
  }
  return elide(text, width);
}

}  // namespace weave::symbols
