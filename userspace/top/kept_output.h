// Keeps what the job and the recorder print away from the screen, and gives it back afterwards.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "base/file.h"
#include "top/layout.h"

namespace weave::top {

// While this lives, each of our standard streams that was the terminal is replaced, and a job that
// we start inherits that. Stdin is /dev/null. Stdout and stderr are a pseudo-terminal, so that the
// job still prints each line at once.
class KeptOutput {
 public:
  // `writer` is the job's user, if that is not us. No other thread may be running. Throws Error.
  KeptOutput(const Fd& terminal, std::optional<uid_t> writer);
  ~KeptOutput();

  // Tells the job how wide its lines may be.
  void set_size(Size size) const;
  // Returns the last lines as a terminal would leave them, without their colours.
  std::vector<std::string> last_lines() const;
  // Prints all that has been kept. Later output goes straight through.
  void give_back() const;

 private:
  struct ReplacedStream {
    int number;
    Fd original;
  };

  Fd write_end_;
  Fd kept_;
  Fd requests_;
  std::vector<ReplacedStream> replaced_;
};

// Returns a copy that a job does not inherit. Throws Error.
Fd duplicate(int fd);

}  // namespace weave::top
