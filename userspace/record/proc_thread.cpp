#include "record/proc_thread.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/syscall.h>
#include <sys/xattr.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "base/strings.h"

namespace weave::record {
namespace {

using Buffer = std::array<char, 1024>;

struct SystemCall {
  long number;
  const char* function;
};

// The calls that say what a thread waits for, where the one function in `wchan` may not.
constexpr SystemCall kSystemCalls[] = {
    {SYS_futex, "sys_futex"},
    {SYS_nanosleep, "sys_nanosleep"},
    {SYS_clock_nanosleep, "sys_clock_nanosleep"},
    {SYS_fsync, "sys_fsync"},
    {SYS_fdatasync, "sys_fdatasync"},
    {SYS_ppoll, "sys_ppoll"},
    {SYS_pselect6, "sys_pselect6"},
    {SYS_recvfrom, "sys_recvfrom"},
    {SYS_recvmsg, "sys_recvmsg"},
    {SYS_epoll_pwait, "sys_epoll_pwait"},
#ifdef SYS_poll
    {SYS_poll, "sys_poll"},
    {SYS_select, "sys_select"},
    {SYS_epoll_wait, "sys_epoll_wait"},
#endif
};

uint64_t from_hex(std::string_view word) {
  return word.starts_with("0x") ? to_number(word.substr(2), 16).value_or(0) : 0;
}

}  // namespace

ProcThread::ProcThread(uint32_t pid, uint32_t tid)
    : pid_(pid), tid_(tid), schedstat_(open_to_keep("schedstat")), stat_(open_to_keep("stat")) {}

Fd ProcThread::open_file(const char* name) const {
  return Fd(
      open(fmt::format("/proc/{}/task/{}/{}", pid_, tid_, name).c_str(), O_RDONLY | O_CLOEXEC));
}

// Some files are read hundreds of times a second, and so stay open. But a job with many threads
// must not use up the descriptors that the rest of the recorder needs.
Fd ProcThread::open_to_keep(const char* name) const {
  Fd file = open_file(name);
  return file.get() < sysconf(_SC_OPEN_MAX) / 2 ? std::move(file) : Fd();
}

std::string_view ProcThread::read(const Fd& kept, const char* name, std::span<char> buffer) const {
  const Fd opened = kept ? Fd() : open_file(name);
  const ssize_t size = pread((kept ? kept : opened).get(), buffer.data(), buffer.size(), 0);
  return {buffer.data(), static_cast<size_t>(std::max<ssize_t>(size, 0))};
}

std::string ProcThread::run_statistics() const {
  Buffer buffer;
  const std::string_view text = read(schedstat_, "schedstat", buffer);
  return std::string(text.starts_with("0 0 0") ? "" : text);
}

// The thread's name may hold anything, so fields are counted from its closing bracket.
std::optional<ProcThread::State> ProcThread::state() const {
  constexpr int kStateField = 3, kCpuField = 39;
  Buffer buffer;
  std::string_view text = read(stat_, "stat", buffer);
  text.remove_prefix(text.rfind(')') + 1);
  const std::string_view state = take_word(text);
  if (state.empty() || state == "Z" || state == "X") return std::nullopt;
  for (int field = kStateField + 1; field < kCpuField; ++field) take_word(text);
  return State{.is_running = state == "R", .cpu = to_number<uint32_t>(take_word(text)).value_or(0)};
}

// Takes the array of pollfd that the thread has passed to the kernel. A wait that ends by its
// timeout has no waker, so only this shows what it was for.
PolledState ProcThread::state_in_poll(uint64_t address, uint64_t count,
                                      cpython::ProcessMemory& memory) const {
  constexpr uint64_t kMaxDescriptors = 16;
  std::vector<pollfd> polled(std::min(count, kMaxDescriptors));
  const size_t bytes = polled.size() * sizeof(pollfd);
  if (count == 0 || memory.read_some(address, polled.data(), bytes) != bytes)
    return PolledState::kBlocked;
  bool are_all_local = count <= kMaxDescriptors;
  for (const pollfd& entry : polled) {
    const std::string path = fmt::format("/proc/{}/fd/{}", pid_, entry.fd);
    char name[32] = {};
    getxattr(path.c_str(), "system.sockprotoname", name, sizeof name - 1);
    const std::string_view protocol = name;
    if (protocol.starts_with("TCP") || protocol.starts_with("UDP"))
      return PolledState::kPollsNetwork;
    std::error_code ignored;
    are_all_local =
        are_all_local && (protocol.starts_with("UNIX") || std::filesystem::is_fifo(path, ignored));
  }
  return are_all_local ? PolledState::kPollsLocally : PolledState::kBlocked;
}

std::string ProcThread::kernel_function() const {
  Buffer buffer;
  const std::string_view function = read(Fd(), "wchan", buffer);
  return std::string(function == "0" ? "" : function);
}

// `syscall` has the call's number, its arguments, and then the two registers. After a page fault it
// has -1 and the registers.
ProcThread::Wait ProcThread::wait(cpython::ProcessMemory& memory) const {
  Wait wait;
  Buffer buffer;
  const std::vector<std::string> words = split(read(Fd(), "syscall", buffer), " \n");
  // The scheduler may keep a sleeping thread on its queue for a while, and then tells no function.
  // Reading `syscall` waits until the thread is off it, so that comes first.
  if (std::string function = kernel_function(); !function.empty())
    wait.kernel_functions.push_back(std::move(function));
  if (words.size() < 3) return wait;
  wait.sp = from_hex(words[words.size() - 2]);
  wait.ip = from_hex(words.back());
  const long number = to_number<long>(words[0]).value_or(-1);
  if (number == SYS_futex) wait.futex = from_hex(words[1]);
  const SystemCall* known = std::ranges::find(kSystemCalls, number, &SystemCall::number);
  if (known == std::end(kSystemCalls)) return wait;
  const std::string_view call = known->function;
  // This is how time.sleep() waits before Python 3.11.
  if ((call == "sys_select" || call == "sys_pselect6") && from_hex(words[1]) == 0) {
    wait.kernel_functions = {"select_without_descriptors"};
    return wait;
  }
  if (call == "sys_poll" || call == "sys_ppoll")
    wait.state = state_in_poll(from_hex(words[1]), from_hex(words[2]), memory);
  wait.kernel_functions.emplace_back(call);
  return wait;
}

}  // namespace weave::record
