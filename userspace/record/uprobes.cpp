#include "record/uprobes.h"

#include <fcntl.h>
#include <link.h>
#include <sys/file.h>

#include <set>
#include <span>

#include "base/error.h"
#include "base/schema.h"
#include "base/strings.h"
#include "base/text.h"
#include "emit/recorder_api.h"
#include "record/tracefs.h"

namespace weave::record {
namespace {

// A group's name is this prefix and some random hex digits.
constexpr std::string_view kGroupPrefix = "weave_";
constexpr size_t kGroupDigits = 8;

// A probe site is a function that takes a record and its emit_ts. These registers hold the two.
#if defined(__x86_64__)
constexpr const char* kArgumentRegisters[] = {"%di", "%si"};
#elif defined(__aarch64__)
constexpr const char* kArgumentRegisters[] = {"%x0", "%x1"};
#else
constexpr const char* kArgumentRegisters[] = {nullptr, nullptr};
#endif

struct FilePosition {
  uintptr_t address;  // In this process.
  std::string file = {};
  uint64_t offset = 0;  // In the file.
};

// The kernel places a uprobe by file and offset. We have loaded the same libweave as the job will,
// so we can work those out from an address in our own copy.
FilePosition file_position_of(const volatile void* address) {
  FilePosition position = {.address = reinterpret_cast<uintptr_t>(address)};
  const auto search = [](dl_phdr_info* object, size_t /*size*/, void* argument) {
    FilePosition& wanted = *static_cast<FilePosition*>(argument);
    for (const auto& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
      const uint64_t offset_in_segment = wanted.address - object->dlpi_addr - segment.p_vaddr;
      if (segment.p_type != PT_LOAD || offset_in_segment >= segment.p_filesz) continue;
      wanted.file = object->dlpi_name;
      wanted.offset = segment.p_offset + offset_in_segment;
      return 1;
    }
    return 0;
  };
  if (dl_iterate_phdr(search, &position) == 0) throw Error("cannot find libweave's probe sites");
  return position;
}

// Returns the part of a probe's definition that tells the kernel where each field is.
std::string fetch_arguments(const SchemaStream& stream) {
  std::string text;
  for (const SchemaField& field : stream.fields) {
    text += fmt::format(" {}=+{}({}):{}", field.name, field.offset, kArgumentRegisters[0],
                        field.kind == SchemaField::kText ? "string" : packed_type(field));
  }
  return text + fmt::format(" emit_ts={}:u64", kArgumentRegisters[1]);
}

// Opens and locks the file that defines probes. Without that lock, one run could remove a group
// that another has made and has yet to lock.
Fd open_control() {
  Fd fd(open(tracefs_path("uprobe_events").c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
  if (fd) TEMP_FAILURE_RETRY(flock(fd.get(), LOCK_EX));
  return fd;
}

// Returns a closed descriptor if another run holds the lock.
Fd lock_group(const std::string& group) {
  Fd fd(open(tracefs_path("events/" + group).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  return fd && flock(fd.get(), LOCK_EX | LOCK_NB) == 0 ? std::move(fd) : Fd();
}

bool write_command(const Fd& control, const std::string& line) {
  return write(control.get(), line.data(), line.size()) >= 0;
}

// The kernel refuses to remove an event that a perf has open, and a later run then removes it.
// Older kernels cannot remove a whole group at once.
void remove_group(const Fd& control, const std::string& group) {
  if (write_command(control, fmt::format("-:{}/\n", group))) return;
  for (const std::string& event : list_folder(tracefs_path("events/" + group)))
    write_command(control, fmt::format("-:{}/{}\n", group, event));
}

}  // namespace

std::string UprobeGroup::why_unavailable() {
  if (kArgumentRegisters[0] == nullptr) return "they are supported on x86-64 and arm64";
  if (access(tracefs_path("uprobe_events").c_str(), W_OK) == 0) return "";
  return errno == ENOENT ? "this kernel lacks CONFIG_UPROBE_EVENTS" : "they need root";
}

UprobeGroup::UprobeGroup() : name_(std::string(kGroupPrefix) + random_hex(kGroupDigits / 2)) {
  const weave_probes& probes = *weave_probe_sites();
  // The kernel counts the active probes in this variable, which tells libweave to emit.
  const FilePosition semaphore = file_position_of(probes.semaphore);
  // The kernel cannot parse a path with a space or a '#', so such a file is named by a descriptor.
  const Fd library = open_regular_file(semaphore.file);
  const std::string path = semaphore.file.find_first_of(" \t\n#") == std::string::npos
                               ? semaphore.file
                               : fmt::format("/proc/self/fd/{}", library.get());
  const Fd control = open_control();
  const auto define_probe = [&](const SchemaStream& stream, uint64_t offset) {
    return write_command(
        control, fmt::format("p:{}/{} {}:{:#x}({:#x}){}\n", name_, stream.event, path, offset,
                             semaphore.offset, fetch_arguments(stream)));
  };
  for (size_t i = 0; i < WEAVE_NR_STREAMS; ++i) {
    const uint64_t offset = file_position_of(probes.site[i]).offset;
    if (control && define_probe(kSchema[i], offset)) continue;
    const int error = errno;
    remove_group(control, name_);
    throw Error("the kernel refused a uprobe on {}: {}", semaphore.file, strerror(error));
  }
  lock_ = lock_group(name_);
}

UprobeGroup::~UprobeGroup() { remove_group(open_control(), name_); }

void UprobeGroup::remove_abandoned() {
  const Fd control = open_control();
  if (!control) return;
  std::set<std::string> groups;
  for (const std::string& line : split(read_value(tracefs_path("uprobe_events")), "\n")) {
    // Each line starts with "p:GROUP/EVENT".
    const std::string group = line.substr(2, line.find('/') - 2);
    if (group.starts_with(kGroupPrefix) && group.size() == kGroupPrefix.size() + kGroupDigits &&
        to_number(group.substr(kGroupPrefix.size()), 16)) {
      groups.insert(group);
    }
  }
  for (const std::string& group : groups) {
    if (lock_group(group)) remove_group(control, group);
  }
}

}  // namespace weave::record
