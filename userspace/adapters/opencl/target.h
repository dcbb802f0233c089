// The OpenCL implementation below this layer. Calls made through it are not traced.
#pragma once

#include <CL/cl_layer.h>

#include <string>

namespace weave::opencl {

inline cl_icd_dispatch target{};

// The answer of a clGet*Info function, or `fallback`.
template <class T, class Getter, class Object>
T query(Getter get, Object object, cl_uint what, T fallback = {}) {
  T value{};
  // NOLINTNEXTLINE(bugprone-sizeof-expression): handles are pointers
  return get(object, what, sizeof value, &value, nullptr) == CL_SUCCESS ? value : fallback;
}

template <class Getter, class Object>
std::string query_text(Getter get, Object object, cl_uint what) {
  size_t size = 0;
  if (get(object, what, 0, nullptr, &size) != CL_SUCCESS) return {};
  std::string text(size, '\0');
  if (get(object, what, size, text.data(), nullptr) != CL_SUCCESS) return {};
  text.resize(std::char_traits<char>::length(text.c_str()));
  return text;
}

}  // namespace weave::opencl
