// How an adapter reports a failure. It must never stop the program that it is loaded into.
#pragma once

#include <string>

namespace weave::adapters {

// Says on stderr why the adapter does without something. Only the first call prints.
void give_up(const char* adapter, const std::string& reason);

}  // namespace weave::adapters
