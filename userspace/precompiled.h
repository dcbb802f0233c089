// The outside headers that most files include. None of ours belongs here: a change to one of
// these rebuilds everything.
//
// A header that few files use does not belong here either, even a large one such as <filesystem>.
// A header's inline functions use templates, and GCC instantiates those again for every source file
// that loads this one.
#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <charconv>
#include <chrono>
#include <cstring>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>
