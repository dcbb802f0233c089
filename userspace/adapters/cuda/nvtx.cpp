#include <nvtx3/nvToolsExt.h>
#include <nvtx3/nvToolsExtSync.h>
// This needs the two above.
#include <generated_nvtx_meta.h>

#include <map>
#include <mutex>
#include <string>

#include "adapters/common/open_ranges.h"
#include "adapters/cuda/activity.h"
#include "emit/weave.h"

namespace weave::cuda {
namespace {

std::mutex registered_mutex;
std::map<nvtxStringHandle_t, std::string>& registered() {
  static auto* const all = new std::map<nvtxStringHandle_t, std::string>;
  return *all;
}

std::string narrow(const wchar_t* text) {
  std::string out;
  for (; text != nullptr && *text != 0; ++text)
    out += *text < 0x80 ? static_cast<char>(*text) : '?';
  return out;
}

std::string message_of(const nvtxEventAttributes_t* event) {
  if (event == nullptr) return "";
  if (event->messageType == NVTX_MESSAGE_TYPE_ASCII && event->message.ascii != nullptr)
    return event->message.ascii;
  if (event->messageType == NVTX_MESSAGE_TYPE_UNICODE) return narrow(event->message.unicode);
  if (event->messageType != NVTX_MESSAGE_TYPE_REGISTERED) return "";
  const std::lock_guard lock(registered_mutex);
  return registered()[event->message.registered];
}

}  // namespace

void on_nvtx(CUpti_CallbackId id, const CUpti_NvtxData& call) {
  using namespace adapters;
  const auto range_id = [&] {
    return call.functionReturnValue != nullptr
               ? *static_cast<const nvtxRangeId_t*>(call.functionReturnValue)
               : 0;
  };
#define ON(function, ...)                                                                        \
  case CUPTI_CBID_NVTX_##function: {                                                             \
    [[maybe_unused]] const auto* p = static_cast<const function##_params*>(call.functionParams); \
    __VA_ARGS__;                                                                                 \
    return;                                                                                      \
  }
  switch (id) {
    ON(nvtxMarkA, weave_mark(p->message))
    ON(nvtxMarkEx, weave_mark(message_of(p->eventAttrib).c_str()))
    ON(nvtxDomainMarkEx, weave_mark(message_of(p->core.eventAttrib).c_str()))
    ON(nvtxRangePushA, push_range(nullptr, p->message))
    ON(nvtxRangePushEx, push_range(nullptr, message_of(p->eventAttrib).c_str()))
    ON(nvtxDomainRangePushEx, push_range(p->domain, message_of(p->core.eventAttrib).c_str()))
    ON(nvtxDomainRangePop, pop_range(p->domain))
    ON(nvtxRangeStartA, start_range(range_id(), p->message))
    ON(nvtxRangeStartEx, start_range(range_id(), message_of(p->eventAttrib).c_str()))
    ON(nvtxDomainRangeStartEx, start_range(range_id(), message_of(p->core.eventAttrib).c_str()))
    ON(nvtxRangeEnd, end_range(p->id))
    ON(nvtxDomainRangeEnd, end_range(p->core.id))
    ON(nvtxDomainRegisterStringA, const std::lock_guard lock(registered_mutex);
       if (call.functionReturnValue != nullptr && p->string != nullptr)
           registered()[*static_cast<const nvtxStringHandle_t*>(call.functionReturnValue)] =
               p->string)
    case CUPTI_CBID_NVTX_nvtxRangePushW:  // CUPTI gives no text, but a pop will follow.
      return push_range(nullptr, "[wide name]");
    case CUPTI_CBID_NVTX_nvtxRangePop:
      return pop_range(nullptr);
    default:
      return;
  }
}

}  // namespace weave::cuda
