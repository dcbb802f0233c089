#include "base/own_command.h"

namespace weave {
namespace {

std::string (*find_own_command)() = nullptr;

bool starts_command(std::string_view text, size_t at) {
  const bool starts_word = at == 0 || text[at - 1] == ' ' || text[at - 1] == '\'';
  return starts_word && text.substr(at + kUsualCommand.size()).starts_with(' ');
}

}  // namespace

void set_own_command_finder(std::string (*find)()) { find_own_command = find; }

std::string with_own_command(std::string_view text) {
  std::string result(text);
  if (find_own_command == nullptr) return result;
  for (size_t at = 0; (at = result.find(kUsualCommand, at)) != std::string::npos; ++at) {
    if (!starts_command(result, at)) continue;
    static const std::string command = find_own_command();
    result.replace(at, kUsualCommand.size(), command);
    at += command.size();
  }
  return result;
}

}  // namespace weave
