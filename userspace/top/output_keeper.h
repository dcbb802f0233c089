// The process that holds the job's output back while the screen is shown.
//
// It is a process of its own so that the job can always write: while `top` is stopped, after `top`
// has been killed, and after `top` has exited and left a daemon of the job's running. It ends when
// the last writer has closed the output.
#pragma once

#include <initializer_list>

#include "base/file.h"

namespace weave::top {

struct KeeperFiles {
  Fd input;     // What the job writes. It does not block.
  Fd kept;      // The scratch file that holds it meanwhile.
  Fd terminal;  // Where it belongs.
  // A byte from `top` asks the keeper to print all that it has, and to hold nothing back any more.
  // It answers with a byte. If `top` dies, the keeper also ends the screen.
  Fd requests;
};

// Starts the keeper, which is not our child. It closes `other_ends`, since it would otherwise wait
// for itself. No other thread may be running. Throws Error.
void start_keeper(KeeperFiles files, std::initializer_list<int> other_ends);

}  // namespace weave::top
