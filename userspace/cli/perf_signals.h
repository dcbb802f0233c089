// Makes signals do what the user expects when stock perf is our parent, or is writing to our stdin.
#pragma once

#include <string_view>

namespace weave::cli {

// `perf weave` runs us as its child and forwards no signals, so killing it would leave us running.
// If that is how we were started, this has the kernel send us SIGTERM when perf exits.
void exit_when_perf_does();

// In `perf record -o - | perf weave report -i -`, Ctrl-C reaches both programs. It is meant for
// perf, whose last records are still to come. So if `input` is a pipe on stdin, this ignores the
// first SIGINT. A second one ends us as usual.
void ignore_first_interrupt_if_piped(std::string_view input);

}  // namespace weave::cli
