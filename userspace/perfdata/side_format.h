// The format of the side file, FILE.weave, and the values that it holds.
//
// The side file accompanies the recording FILE. It holds what a report needs and perf does not
// save: facts about the recorded machine, symbols that will not outlive the job, and, with
// `--transport side`, the job's own records.
//
// The file starts with the 8 bytes "WEAVESID" and a u32 version. A sequence of chunks follows. Each
// chunk is a u32 type, a u32 size, and that many bytes of data; ChunkType says what the data is.
// Integers are little-endian. Where the data has several parts and the first is text, a NUL byte
// separates the parts. A reader skips chunks of a type that it does not know, so a new type needs
// no new version.
//
// Version 1 is released, and Documentation/abi.md publishes it. Only side_writer.cpp encodes
// chunks, and only side_file.{h,cpp} decode them. Other code deals in the types below.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>

namespace weave::perfdata {

inline constexpr std::string_view kSideFileMagic = "WEAVESID";
inline constexpr uint32_t kSideFileVersion = 1;

enum class ChunkType : uint32_t {
  kFingerprint = 1,       // The u64 Reader::fingerprint() of the recording.
  kIomem = 2,             // The text of /proc/iomem.
  kGpu = 3,               // The PCI address of one GPU.
  kHost = 4,              // The three texts of a RecordedHost.
  kTracepointFormat = 5,  // A recorded tracepoint's system name, and its tracefs format file.
  kRecordFormat = 6,      // The same two texts, for one kind of record in kRecords.
  kRecords = 7,           // A u32 pid, then records that each start with a SideRecordHeader.
  kAbsence = 8,           // The two texts of an Absence.
  kClocks = 9,            // A ClockSnapshot.
  kRank = 10,             // The job's rank, as a u32.
  kKernelSymbols = 11,    // Some lines of /proc/kallsyms.
  kPerfMap = 12,          // A pid in decimal, and the text of its /tmp/perf-PID.map.
  kBinary = 13,           // A build id in hex or "[vdso]", and the contents of that binary.
  kWakeups = 14,          // An array of OutsideWakeup.
  kFunctions = 15,        // A MappedFile's key(), and lines of "OFFSET SIZE NAME" as in a perf map.
  kCountedGpu = 16,       // The four texts of a CountedGpu.
  kSourceLines = 17,      // A MappedFile's key(), and the text of format_source_lines().
  kDumpWindow = 18,       // A DumpWindow.
  kUnfinishedWork = 19,   // An array of UnfinishedWork.
  kJobEnd = 20,           // A JobEnd.
};

// The file holds the next six structs exactly as they are laid out in memory.

// Precedes the raw tracepoint data of each record.
struct SideRecordHeader {
  uint16_t size;  // Includes this header.
  uint16_t format_id;
  uint32_t tid;
};
static_assert(sizeof(SideRecordHeader) == 8);

// Three clocks, read at one instant, in nanoseconds.
struct ClockSnapshot {
  uint64_t boottime;
  uint64_t monotonic;
  uint64_t realtime;
};
static_assert(sizeof(ClockSnapshot) == 24);

// Something outside the job woke one of its threads. perf misses this, because its events follow
// only the job's own threads.
struct OutsideWakeup {
  uint64_t time;
  uint32_t tid;  // The thread that was woken.
  uint32_t reserved;
  uint64_t stack[12];  // The waker's kernel stack, innermost frame first, padded with zeros.
};
static_assert(sizeof(OutsideWakeup) == 112);

// Why a flight recorder wrote its window to a file.
enum class DumpCause : uint32_t {
  kEnd,             // The job or the recording ended.
  kRequest,         // A signal, or weave_dump().
  kIdleGpu,         // A GPU had been given no work for `trigger_ns`.
  kUnfinishedWork,  // Work had not finished `trigger_ns` after its launch.
  kSlowStep,        // A step took `trigger_ns`.
  kInterval,        // `top` gets a dump for each of its intervals.
};

// The time that a dump covers, on the host's CLOCK_BOOTTIME. The dump also has some older records,
// such as the last wait of each thread, which say how things stood at `start`.
struct DumpWindow {
  uint64_t start = 0;
  uint64_t end = 0;
  uint64_t wanted_ns = 0;   // The length that was asked for.
  uint64_t trigger_ns = 0;  // See DumpCause.
  DumpCause cause = DumpCause::kEnd;
  uint32_t limit_kib = 0;  // The memory limit that has shortened the window, or 0 if it did not.
};
static_assert(sizeof(DumpWindow) == 40);

// A kernel or a graph that had been launched and had not finished when the recorder looked. The ids
// are those of the process's records.
struct UnfinishedWork {
  uint64_t launched_at = 0;  // On the host's CLOCK_BOOTTIME.
  uint64_t unfinished_ns =
      0;  // From then until the recorder looked, or last saw the process alive.
  uint64_t correlation = 0;
  uint64_t kernel_id = 0;  // It is 0 for a graph, and if the runtime did not name the kernel.
  uint32_t pid = 0;
  uint32_t agent = 0;
  uint32_t stack_id = 0;  // That of the launching call, or 0.
  // Each of these is 0 or 1.
  uint8_t is_of_amd = 0;  // The ids are those of AMD's streams.
  uint8_t is_graph = 0;
  uint8_t may_have_finished = 0;  // The runtime may be holding its record back behind other work.
  uint8_t has_process_ended = 0;
};
static_assert(sizeof(UnfinishedWork) == 48);

// How the job stood when the recording ended. It tells a hang from a job that rested and then
// exited.
struct JobEnd {
  uint32_t is_running = 0;  // 0 or 1.
  uint32_t status = 0;      // If it had ended, its exit status as a shell gives it.
};
static_assert(sizeof(JobEnd) == 8);

// The recorded machine, as uname() describes it.
struct RecordedHost {
  std::string name;
  std::string kernel_release;
  std::string arch;
};

// What is needed to tell which kind of memory a physical address was.
struct SavedMemoryMap {
  std::string iomem;           // The text of /proc/iomem.
  std::set<std::string> gpus;  // The PCI address of each GPU.
};

// Says which GPU a counter source means by the name of one of its devices.
struct CountedGpu {
  std::string pmu;       // The source, as its readings name it.
  std::string instance;  // Such as "gpu3".
  std::string uuid;      // This and the next are as in catalog::GpuIdentity.
  std::string pci_address;
};

// A counter source that was not recorded, and the reason.
struct Absence {
  std::string stream;
  std::string cause;
};

}  // namespace weave::perfdata
