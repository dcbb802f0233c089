// Talks to the `perf weave record` that started this program. It keeps no descriptor open.
#pragma once

#include "emit/recorder_api.h"

namespace weave::emit {

// Remembers the recorder's address, since the program may clear its environment.
void find_session();
bool has_session();

// These return 0 or an errno.
int tell_session(Request request, int fd);
int ask_session(Request request, int* fd = nullptr);

// Opens a transport's file, or else gets it from the recorder. -1 and errno on failure.
int open_or_borrow(const char* path);

}  // namespace weave::emit
