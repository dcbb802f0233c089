// Where a recording and its side file are, while they are written and afterwards.
//
// A recorder writes FILE.partial and FILE.partial.weave, and renames them to FILE and FILE.weave if
// all goes well. Meanwhile it holds locks on the side file, from which others can tell its state.
#pragma once

#include <string>

#include "base/error.h"
#include "base/file.h"

namespace weave::perfdata {

std::string side_file_path(std::string recording);
std::string partial_path(const std::string& recording);

// Each value is the offset of the byte that is locked.
enum class RecorderLock {
  kRecording = 0,  // Held for as long as the recorder writes the files.
  kEnding = 1,     // Held once the recorder has been told to end.
};

// Returns false if another recorder holds the lock. Closing the file releases it.
bool take_lock(const Fd& side_file, RecorderLock lock);

// Returns the file to read when the user asks for `path`. It first waits for a recorder that is
// finishing. If a run has left only its partial file, it returns that one, with a warning.
std::string locate_recording(const std::string& path, Warnings& warnings);

}  // namespace weave::perfdata
