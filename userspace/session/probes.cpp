#include "session/probes.h"

#include <fcntl.h>
#include <link.h>
#include <sys/file.h>

#include <set>

#include "base/error.h"
#include "base/text.h"
#include "base/words.h"
#include "emit/recorder_api.h"
#include "session/tracefs.h"

namespace weave::session {
namespace {

constexpr std::string_view kGroupPrefix = "weave_";
constexpr size_t kRunDigits = 8;

#if defined(__x86_64__)
constexpr const char* kArguments[] = {"%di", "%si"};
#elif defined(__aarch64__)
constexpr const char* kArguments[] = {"%x0", "%x1"};
#else
constexpr const char* kArguments[] = {nullptr, nullptr};
#endif

struct Place {
  uintptr_t address;
  std::string file = {};
  uint64_t offset = 0;
};

// We load the same libweave as the programs do.
Place place_of(const volatile void* address) {
  Place place = {reinterpret_cast<uintptr_t>(address)};
  const auto search = [](dl_phdr_info* object, size_t /*size*/, void* argument) {
    Place& wanted = *static_cast<Place*>(argument);
    for (const auto& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
      const uint64_t into = wanted.address - object->dlpi_addr - segment.p_vaddr;
      if (segment.p_type != PT_LOAD || into >= segment.p_filesz) continue;
      wanted.file = object->dlpi_name;
      wanted.offset = segment.p_offset + into;
      return 1;
    }
    return 0;
  };
  if (dl_iterate_phdr(search, &place) == 0) throw Error("cannot find libweave's probe sites");
  return place;
}

std::string fetch_arguments(const emit::SchemaStream& stream) {
  std::string text;
  for (const emit::SchemaField& field : stream.fields) {
    text += fmt::format(" {}=+{}({}):{}", field.name, field.offset, kArguments[0],
                        field.kind == emit::SchemaField::kText ? "string" : packed_type(field));
  }
  return text + fmt::format(" emit_ts={}:u64", kArguments[1]);
}

// Its lock keeps one run from clearing a group that another has made and not yet locked.
Fd open_control() {
  Fd fd(open(tracefs_path("uprobe_events").c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
  if (fd) TEMP_FAILURE_RETRY(flock(fd.get(), LOCK_EX));
  return fd;
}

Fd lock_group(const std::string& group) {
  Fd fd(open(tracefs_path("events/" + group).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  return fd && flock(fd.get(), LOCK_EX | LOCK_NB) == 0 ? std::move(fd) : Fd();
}

bool command(const Fd& control, const std::string& line) {
  return write(control.get(), line.data(), line.size()) >= 0;
}

// The kernel refuses while a perf has them open; the next run then clears them.
void remove_group(const Fd& control, const std::string& group) {
  if (command(control, fmt::format("-:{}/\n", group))) return;
  for (const std::string& event : list_folder(tracefs_path("events/" + group)))
    command(control, fmt::format("-:{}/{}\n", group, event));
}

}  // namespace

std::string Probes::obstacle() {
  if (kArguments[0] == nullptr) return "they are supported on x86-64 and arm64";
  if (access(tracefs_path("uprobe_events").c_str(), W_OK) == 0) return "";
  return errno == ENOENT ? "this kernel lacks CONFIG_UPROBE_EVENTS" : "they need root";
}

Probes::Probes() : group_(std::string(kGroupPrefix) + random_hex(kRunDigits / 2)) {
  const weave_probes& probes = *weave_probe_sites();
  const Place semaphore = place_of(probes.semaphore);
  // The kernel cannot take a path with a space.
  const Fd library = open_regular_file(semaphore.file);
  const std::string path = semaphore.file.find_first_of(" \t\n#") == std::string::npos
                               ? semaphore.file
                               : fmt::format("/proc/self/fd/{}", library.get());
  const Fd control = open_control();
  for (size_t i = 0; i < WEAVE_NR_STREAMS; ++i) {
    const uint64_t offset = place_of(probes.site[i]).offset;
    if (control &&
        command(control,
                fmt::format("p:{}/{} {}:{:#x}({:#x}){}\n", group_, emit::kSchema[i].event, path,
                            offset, semaphore.offset, fetch_arguments(emit::kSchema[i])))) {
      continue;
    }
    const int error = errno;
    remove_group(control, group_);
    throw Error("the kernel refused a uprobe on {}: {}", semaphore.file, strerror(error));
  }
  lock_ = lock_group(group_);
}

Probes::~Probes() { remove_group(open_control(), group_); }

void Probes::remove_abandoned() {
  const Fd control = open_control();
  if (!control) return;
  std::set<std::string> groups;
  for (const std::string& line : split(read_value(tracefs_path("uprobe_events")), "\n")) {
    const std::string group = line.substr(2, line.find('/') - 2);
    if (group.starts_with(kGroupPrefix) && group.size() == kGroupPrefix.size() + kRunDigits &&
        to_number(group.substr(kGroupPrefix.size()), 16)) {
      groups.insert(group);
    }
  }
  for (const std::string& group : groups) {
    if (lock_group(group)) remove_group(control, group);
  }
}

}  // namespace weave::session
