#pragma once

#include "emit/adapter_api.h"

namespace weave::adapters {

// Whether a call of HIP or CUDA gives the device work, so that its stack is wanted.
bool gives_work(const char* name);

// One API call, on the thread that makes it.
class Span {
 public:
  Span(uint32_t kind, uint32_t operation, const char* name, uint64_t correlation, uint32_t flags);

  // The first call takes the time.
  const weave_api_record& end();
  void emit(weave_stream stream);

 private:
  weave_api_record record_{};
};

}  // namespace weave::adapters
