#include "analysis/cause.h"

#include "base/words.h"
#include "sources/counter_pattern.h"

namespace weave::analysis {
namespace {

enum Trait : uint32_t {
  kNamed = 1,
  kPoll = 2,
  kFutex = 4,
  kDisk = 8,
  kIpc = 16,
  kNetwork = 32,
  kSleep = 64,
  kKernelLock = 128,
  kSend = 256,
  kTimer = 512
};

// Each names several functions on its path, since compilers inline some and releases rename others.
constexpr std::pair<Trait, const char*> kFunctions[] = {
    {kPoll,
     "do_poll* do_sys_poll do_select* core_sys_select ep_poll do_epoll_*wait* *sys_poll *sys_ppoll "
     "*sys_epoll_*wait* "
     "*sys_select *sys_pselect6 io_cqring_wait*"},
    {kFutex, "*futex*"},
    {kDisk,
     "io_schedule* blk_io_schedule folio_wait_* wait_on_page* submit_bio_wait *iomap_dio_* "
     "*blkdev_direct_IO* jbd2_* "
     "*fsync* *fdatasync* balance_dirty_pages* do_swap_page filemap_* *_file_read_iter "
     "*_file_write_iter nfs_* rpc_wait_* "
     "fuse_* request_wait_answer p9_client_* ll_file_* ptlrpc_* xlog_* *wait_on_buffer read_events "
     "aio_complete* "
     "io_complete_rw* blk_mq_* bio_endio"},
    {kIpc,
     "*pipe_read *pipe_write pipe_wait* pipe_release fifo_open unix_* eventfd_* do_msgrcv "
     "do_msgsnd *mq_timed* do_wait "
     "kernel_wait* do_notify_pidfd"},
    {kNetwork,
     "tcp_* udp_* udpv6_* inet_* inet6_* *inet_stream_connect sk_wait_data sk_stream_wait_* "
     "net_rx_action ib_uverbs_* vsock_*"},
    {kSleep, "*nanosleep* *sigsuspend *sys_pause do_sigtimedwait timerfd_read*"},
    {kKernelLock,
     "rwsem_down_* __mutex_lock* *semtimedop* locks_lock_inode_wait *fcntl_setlk* *sys_flock"},
    {kSend, "*sendmsg* *sys_sendto sock_write_iter *sys_connect"},
    {kTimer, "hrtimer_wakeup timerfd_tmrproc timerfd_triggered process_timeout"},
};

}  // namespace

const char* remedy_for(Lack lack) {
  constexpr const char* kRemedies[] = {
      "",
      "the launching calls are not in the recording; record the API events too",
      "the recording has no context switches of the launching thread; use 'sudo perf weave "
      "record', or add "
      "--switch-events -e sched:sched_switch --call-graph dwarf to perf record",
      "the thread slept, but no named kernel stack says on what; use 'sudo perf weave record' with "
      "its default --call-graph",
      "the thread was in a poll, and its waker was not recorded; record with -a, or as root with "
      "--process.bpf",
      "the thread slept in a part of the kernel that we do not class; the idle flame graph shows "
      "which",
      "records were lost there; record with a larger --tracing.ring-bytes, or perf's -m",
      "the recording was paused there",
      "an imported trace does not show whether a thread ran or waited; 'sudo perf weave record' "
      "does",
  };
  return kRemedies[static_cast<size_t>(lack)];
}

uint32_t Waits::traits_of(symbols::StackId stack) {
  const auto [known, is_new] = of_stack_.try_emplace(stack);
  for (; is_new && stack != symbols::kNoStack &&
         stacks_.top(stack).kind == symbols::Frame::Kind::kKernel;
       stack = stacks_.caller(stack)) {
    const std::string name = stacks_.top(stack).function;
    const auto [frame, is_first] =
        of_frame_.try_emplace(stacks_.top_id(stack), name.empty() ? 0U : kNamed);
    for (size_t i = 0; is_first && i < std::size(kFunctions); ++i) {
      for (const std::string& glob : split(kFunctions[i].second, " ")) {
        if (sources::matches_glob(glob, name.substr(0, name.find('.'))))
          frame->second |= kFunctions[i].first;
      }
    }
    known->second |= frame->second;
  }
  return known->second;
}

std::pair<Cause, Lack> Waits::classify(symbols::StackId sleeper, symbols::StackId waker) {
  uint32_t traits = traits_of(sleeper);
  // With no call chain, a sample still has its one address.
  if ((traits & kNamed) == 0 || stacks_.caller(sleeper) == symbols::kNoStack)
    return {Cause::kUnknown, Lack::kStack};
  if ((traits & kPoll) != 0) {
    traits = traits_of(waker);
    if ((traits & kNamed) == 0) return {Cause::kUnknown, Lack::kWaker};
    // An interrupt's stack goes on into whatever it interrupted.
    if ((traits & kTimer) != 0) return {Cause::kSleep, Lack::kNothing};
    if ((traits & kNetwork) != 0) return {Cause::kNetworkWait, Lack::kNothing};
  }
  for (const auto& [trait, cause] : {std::pair(kFutex, Cause::kLockWait),
                                     {kDisk, Cause::kDiskWait},
                                     {kIpc, Cause::kIpcWait},
                                     {kNetwork, Cause::kNetworkWait},
                                     {kSleep, Cause::kSleep},
                                     {kKernelLock, Cause::kLockWait}}) {
    if ((traits & trait) != 0) return {cause, Lack::kNothing};
  }
  return {Cause::kUnknown, Lack::kKnownWait};
}

bool Waits::is_loopback_send(symbols::StackId waker) {
  for (symbols::StackId at = waker; at != symbols::kNoStack; at = stacks_.caller(at)) {
    if (stacks_.top(at).function.find("irq_exit") != std::string::npos) return false;
  }
  return (traits_of(waker) & (kNetwork | kSend)) == (kNetwork | kSend);
}

}  // namespace weave::analysis
