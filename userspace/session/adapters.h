#pragma once

#include "base/file.h"
#include "session/diagnose.h"

namespace weave::session {

// Sets our environment so that the programs we start load the adapters, and hears from those.
class Adapters {
 public:
  explicit Adapters(bool trace_hsa);

  const Fd& socket() const { return socket_; }
  const CheckIns& receive_check_ins();

 private:
  Fd socket_;
  uint32_t arrivals_before_;
  CheckIns check_ins_;
};

}  // namespace weave::session
