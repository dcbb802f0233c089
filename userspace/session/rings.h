#pragma once

#include <memory>

#include "base/file.h"
#include "emit/recorder_api.h"

namespace weave::session {

// The side transport's rings, one for each process that has emitted. Their writers are not trusted.
class Rings {
 public:
  explicit Rings(uint32_t streams) : streams_(streams) {}

  // The chunks that describe the records.
  static std::string formats();

  void add(uint32_t pid, const Fd& memory);
  bool empty() const { return rings_.empty(); }

  // Chunks for the side file, of all that has been finished since the last call.
  // Valid until the next.
  std::string_view drain();

 private:
  struct Unmap {
    void operator()(emit::Ring* ring) const;
  };
  struct Attached {
    uint32_t pid;
    std::unique_ptr<emit::Ring, Unmap> ring;
    uint64_t tail = 0;
    bool replaced = false;  // By an exec.
  };

  void drain_one(Attached& attached, bool abandoned);
  void add_loss(const char* stream, const char* cause, uint64_t count);

  uint32_t streams_;
  std::vector<Attached> rings_;
  std::string out_;
};

}  // namespace weave::session
