// Turns CUPTI's activity records into ours.
//
// CUPTI's structs only ever grow at their end. So a record of any release from CUDA 12.0 on can be
// read through the struct of 12.8, as far as the fields that 12.0 has.
#pragma once

#include <cupti.h>

#include <cstdint>

#include "adapters/common/sender.h"
#include "adapters/cuda/devices.h"
#include "adapters/cuda/launches.h"
#include "adapters/cuda/stuck_work.h"

namespace weave::cuda {

class Records {
 public:
  Records(adapters::Sender& sender, Launches& launches, StuckWork& stuck_work, Devices& devices)
      : sender_(sender), launches_(launches), stuck_work_(stuck_work), devices_(devices) {}

  // It ignores the kinds that we have not asked for.
  void add(const CUpti_Activity& record);

 private:
  void add_kernel(const CUpti_ActivityKernel9& kernel);
  void add_copy(const auto& copy, weave_copy_kind kind, uint32_t flags);
  void add_allocation(const CUpti_ActivityMemory4& memory);
  template <class Record>
  void send(Record record, const auto& from, const char* stream);

  adapters::Sender& sender_;
  Launches& launches_;
  StuckWork& stuck_work_;
  Devices& devices_;
  const uint64_t created_at_ = now_ns();
};

}  // namespace weave::cuda
