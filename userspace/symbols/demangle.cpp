#include "symbols/demangle.h"

#include <pthread.h>

#include <algorithm>
#include <csetjmp>

#include "base/text.h"

#define HAVE_DECL_BASENAME 1  // Without this, libiberty's basename() clashes with libc's.
#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h>  // RHEL has it here.
#endif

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

struct Request {
  std::string mangled;
  std::string result;
  jmp_buf too_long;
};

void* run_demangler(void* argument) {
  auto* const request = static_cast<Request*>(argument);
  const auto append = [](const char* text, size_t size, void* opaque) {
    auto* self = static_cast<Request*>(opaque);
    if (self->result.append(text, size).size() > kMaxDemangled) longjmp(self->too_long, 1);
  };
  // The callback form allocates nothing, so jumping out of it leaks nothing.
  if (setjmp(request->too_long) == 0) {
    constexpr int kOptions = DMGL_PARAMS | DMGL_ANSI | DMGL_NO_RECURSE_LIMIT;
    if (cplus_demangle_v3_callback(request->mangled.c_str(), kOptions, append, request) != 0)
      return nullptr;
  }
  request->result.clear();
  return nullptr;
}

void run_on_large_stack(Request& request) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, (kLongName + request.mangled.size()) * kStackPerByte);
  pthread_t thread{};
  if (pthread_create(&thread, &attributes, run_demangler, &request) == 0)
    pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

// Removes the last parentheses and all that follows them. Parentheses before a "::" belong to an
// enclosing function, and stay.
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

// Turns "f(int)::{lambda(char)#2}::operator()(char) const" into "f::{lambda#2}". A lambda that is
// only a template's argument stays.
std::string with_short_lambda(const std::string& name) {
  const size_t lambda = name.find("::{lambda(");
  const size_t number = name.find(")#", lambda);
  if (number == std::string::npos) return name;
  const std::string_view outer = std::string_view(name).substr(0, lambda);
  if (std::ranges::count(outer, '<') != std::ranges::count(outer, '>')) return name;
  return without_parameters(outer) + "::{lambda" +
         name.substr(number + 1, name.find('}', number) - number);
}

// Replaces the template arguments that are nested more than `levels` deep with "...".
std::string without_templates_below(std::string_view name, int levels) {
  std::string out;
  int depth = 0;
  for (const char c : name) {
    if (c == '>' && depth > 0) --depth;
    if (depth <= levels) out += c;
    if (c == '<' && ++depth == levels + 1) out += "...";
  }
  // If the brackets do not balance, one of them is an operator, and the name is left alone.
  return depth == 0 ? out : std::string(name);
}

}  // namespace

std::string demangle(std::string_view name) {
  if (!name.starts_with("_Z") || name.size() > kMaxMangled) return std::string(name);
  Request request{};
  // AMD's tools name a kernel by the symbol of its descriptor, which has this suffix.
  request.mangled = name.ends_with(".kd") ? name.substr(0, name.size() - 3) : name;
  if (name.size() < kLongName) {
    run_demangler(&request);
  } else {
    run_on_large_stack(request);
  }
  return request.result.empty() ? std::string(name) : request.result;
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
  if (too_long()) text = with_short_lambda(text);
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
