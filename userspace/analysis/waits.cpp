#include "analysis/waits.h"

#include <algorithm>
#include <iterator>
#include <string_view>

#include "base/glob.h"
#include "symbols/libraries.h"

namespace weave::analysis {
namespace {

using symbols::kNoStack;
using symbols::StackId;

// The lists of functions below are globs, separated by spaces. Each names several functions on the
// same path, because compilers inline some of them and kernel releases rename others.

struct WaitRule {
  Cause cause;
  const char* functions;
};

// A sleep gets the cause of the first row that names any kernel function on its stack. The kernel's
// own locks come last, because they are also taken on the way to a disk or a socket.
constexpr WaitRule kWaitRules[] = {
    {Cause::kLockWait, "*futex*"},
    {Cause::kDiskWait,
     "io_schedule* blk_io_schedule folio_wait_* wait_on_page* submit_bio_wait *iomap_dio_* "
     "*blkdev_direct_IO* jbd2_* *fsync* *fdatasync* balance_dirty_pages* do_swap_page filemap_* "
     "*_file_read_iter *_file_write_iter nfs_* rpc_wait_* fuse_* request_wait_answer p9_client_* "
     "ll_file_* ptlrpc_* xlog_* *wait_on_buffer read_events aio_complete* io_complete_rw* blk_mq_* "
     "bio_endio"},
    {Cause::kIpcWait,
     "*pipe_read *pipe_write pipe_wait* pipe_release fifo_open unix_* eventfd_* do_msgrcv "
     "do_msgsnd *mq_timed* do_wait kernel_wait* do_notify_pidfd"},
    {Cause::kNetworkWait,
     "tcp_* udp_* udpv6_* inet_* inet6_* *inet_stream_connect sk_wait_data sk_stream_wait_* "
     "net_rx_action ib_uverbs_* vsock_* sys_recvfrom sys_recvmsg"},
    {Cause::kSleep,
     "*nanosleep* *sigsuspend *sys_pause do_sigtimedwait timerfd_read* select_without_descriptors"},
    {Cause::kLockWait,
     "rwsem_down_* __mutex_lock* *semtimedop* locks_lock_inode_wait *fcntl_setlk* *sys_flock"},
};

// An import has no kernel stacks, but may have the call of libc. read(), write() and poll() are
// missing here, because they can wait for anything.
constexpr WaitRule kLibcRules[] = {
    {Cause::kLockWait, "futex pthread_* sem_* flock lockf"},
    {Cause::kDiskWait,
     "fopen* fclose fread* fwrite* fflush open open64 openat* pread* pwrite* fsync fdatasync msync "
     "*stat *stat64 "
     "aio_*"},
    {Cause::kIpcWait, "wait waitpid waitid wait[34] msgrcv msgsnd mq_* system pclose"},
    {Cause::kNetworkWait, "recv* send* accept* connect getaddrinfo"},
    {Cause::kSleep, "*sleep pause sigwait* sigtimedwait sigsuspend"},
};

// A read or write that one of these makes is taken to be of a file.
constexpr const char* kFileStreamFunctions = "std::__basic_file<* _IO_file_* _IO_new_file_*";

constexpr const char* kPollFunctions =
    "do_poll* do_sys_poll do_select* core_sys_select ep_poll do_epoll_*wait* *sys_poll *sys_ppoll "
    "*sys_epoll_*wait* *sys_select *sys_pselect6 io_cqring_wait*";
constexpr const char* kSendFunctions = "*sendmsg* *sys_sendto sock_write_iter *sys_connect";
constexpr const char* kTimerFunctions =
    "hrtimer_wakeup timerfd_tmrproc timerfd_triggered process_timeout";

}  // namespace

WaitClassifier::WaitClassifier(const symbols::Stacks& stacks)
    : stacks_(stacks),
      by_frame_(stacks.frames().size()),
      by_stack_(stacks.size()),
      is_gil_wait_(stacks.size()) {}

void WaitClassifier::Clues::add(const Clues& other) {
  first_rule = std::min(first_rule, other.first_rule);
  has_names |= other.has_names;
  in_network |= other.in_network;
  in_poll |= other.in_poll;
  in_send |= other.in_send;
  in_timer |= other.in_timer;
}

WaitClassifier::Clues WaitClassifier::clues_of_function(const std::string& function) {
  // The compiler gives its copies of a function suffixes such as ".isra.0".
  const std::string_view name = std::string_view(function).substr(0, function.find('.'));
  Clues clues = {.has_names = !function.empty(),
                 .in_poll = is_listed(kPollFunctions, name),
                 .in_send = is_listed(kSendFunctions, name),
                 .in_timer = is_listed(kTimerFunctions, name)};
  for (size_t rule = 0; rule < std::size(kWaitRules); ++rule) {
    if (!is_listed(kWaitRules[rule].functions, name)) continue;
    clues.add({.first_rule = static_cast<uint8_t>(rule),
               .in_network = kWaitRules[rule].cause == Cause::kNetworkWait});
  }
  return clues;
}

WaitClassifier::Clues WaitClassifier::clues_of_stack(StackId stack) {
  if (const std::optional<Clues>& known = by_stack_[stack]) return *known;
  Clues clues;
  for (StackId at = stack; at != kNoStack; at = stacks_.caller(at)) {
    const symbols::Frame& frame = stacks_.top(at);
    if (frame.kind != symbols::Frame::Kind::kKernel) break;
    std::optional<Clues>& of_frame = by_frame_[stacks_.top_id(at)];
    if (!of_frame) of_frame = clues_of_function(frame.function);
    clues.add(*of_frame);
  }
  by_stack_[stack] = clues;
  return clues;
}

WaitClassifier::Verdict WaitClassifier::classify_libc_call(StackId sleeper) {
  const auto [entry, is_new] =
      libc_verdicts_.try_emplace(sleeper, Verdict{.missing = MissingData::kLibcCall});
  Verdict& verdict = entry->second;
  if (!is_new) return verdict;
  for (const WaitRule& rule : kLibcRules) {
    if (is_listed(rule.functions, stacks_.top(sleeper).function)) return verdict = {rule.cause};
  }
  for (StackId at = sleeper; at != kNoStack; at = stacks_.caller(at)) {
    if (is_listed(kFileStreamFunctions, stacks_.top(at).function))
      return verdict = {Cause::kDiskWait};
  }
  return verdict;
}

// The sleeper's own stack decides, unless it is in poll, select or epoll_wait. Those can wait for
// anything, so the waker's stack decides instead.
WaitClassifier::Verdict WaitClassifier::classify(StackId sleeper, StackId waker) {
  if (stacks_.top(sleeper).file == symbols::kLibcCallFile) return classify_libc_call(sleeper);
  Clues clues = clues_of_stack(sleeper);
  // A sample without a call chain still has one frame, for its own address. That is the scheduler.
  const bool has_call_chain = stacks_.caller(sleeper) != kNoStack;
  if (!clues.has_names || !has_call_chain) return {.missing = MissingData::kKernelStack};

  if (clues.in_poll) {
    clues = clues_of_stack(waker);
    if (!clues.has_names) return {.missing = MissingData::kWakerStack};
    // Timers and packets wake a thread from an interrupt. Such a stack continues into whatever was
    // interrupted, which may fit an earlier rule by chance, so these two are tested first.
    if (clues.in_timer) return {.cause = Cause::kSleep};
    if (clues.in_network) return {.cause = Cause::kNetworkWait};
  }
  if (clues.first_rule == Clues::kNoRule) return {.missing = MissingData::kWaitRule};
  return {.cause = kWaitRules[clues.first_rule].cause};
}

// A stripped interpreter does not name take_gil(). But the GIL is the only thing for which CPython
// itself calls pthread's condition variables and mutexes, since its other locks are semaphores.
bool WaitClassifier::is_gil_wait(StackId sleeper) {
  std::optional<bool>& result = is_gil_wait_[sleeper];
  if (result) return *result;
  result = false;
  bool is_in_pthread = false;
  for (StackId at = sleeper; at != kNoStack; at = stacks_.caller(at)) {
    const symbols::Frame& frame = stacks_.top(at);
    if (symbols::is_python_binary(frame.file)) {
      result = is_in_pthread;
      break;
    }
    is_in_pthread = frame.function.find("pthread_cond_") != std::string::npos ||
                    frame.function.find("pthread_mutex_lock") != std::string::npos;
  }
  return *result;
}

bool WaitClassifier::is_loopback_send(StackId soft_interrupt) {
  // A soft interrupt that runs at the end of a hard one was raised by a device, even if the task
  // underneath happened to be sending.
  for (StackId at = soft_interrupt; at != kNoStack; at = stacks_.caller(at)) {
    if (stacks_.top(at).function.find("irq_exit") != std::string::npos) return false;
  }
  const Clues clues = clues_of_stack(soft_interrupt);
  return clues.in_network && clues.in_send && !clues.in_timer;
}

}  // namespace weave::analysis
