// Sends requests to the `perf weave record` that started this program. Each request opens a socket
// of its own, because the program may close any descriptor that we keep.
#pragma once

#include "emit/recorder_api.h"

namespace weave::emit {

// Copies the recorder's address from the environment, which the program may clear later.
void find_recorder();
bool has_recorder();

// Never waits, even if the recorder is stopped. Returns 0 or an errno, which is ENOTCONN if there
// is no recorder.
int send_ring_to_recorder(int memfd);

// Sends a request and waits for the answer. Returns 0 or an errno. If the answer carries a
// descriptor, it is stored in `answer_fd`.
int ask_recorder(Request request, int* answer_fd = nullptr);

// Opens a transport's file. The program may lack the permission, and then it borrows the recorder's
// descriptor. If both fail, this returns -1, and errno says why the file did not open.
int open_or_borrow(const char* path);

}  // namespace weave::emit
