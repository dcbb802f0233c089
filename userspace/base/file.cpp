#include "base/file.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>

#include "base/error.h"
#include "base/old_glibc.h"
#include "base/strings.h"

namespace weave {

Mapping::Mapping(const Fd& fd, const std::string& name) {
  struct stat status {};
  if (fstat(fd.get(), &status) != 0) throw system_error(name);
  if (status.st_size == 0) return;
  const auto size = static_cast<size_t>(status.st_size);
  void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, fd.get(), 0);
  if (start == MAP_FAILED) throw system_error(name);
  bytes_ = {static_cast<const std::byte*>(start), size};
}

Mapping::~Mapping() {
  if (!bytes_.empty()) munmap(const_cast<std::byte*>(bytes_.data()), bytes_.size());
}

void Mapping::advise(size_t offset, size_t size, int advice) const {
  if (offset >= bytes_.size()) return;
  madvise(const_cast<std::byte*>(bytes_.data()) + offset, std::min(size, bytes_.size() - offset),
          advice);
}

void Mapping::will_read(size_t offset, size_t size) const {
  advise(offset, size, MADV_POPULATE_READ);
}

void Mapping::has_read(size_t offset, size_t size) const { advise(offset, size, MADV_DONTNEED); }

Fd open_regular_file(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return Fd();
  return Fd(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
}

Fd open_scratch_file() {
  return open_scratch_file([](const std::string& /*path*/) {});
}

Fd open_scratch_file(const std::function<void(const std::string& path)>& open_too) {
  const char* variable = getenv("TMPDIR");
  const std::string folder = variable != nullptr && *variable != '\0' ? variable : "/tmp";
  std::string path = folder + "/perf-weave.XXXXXX";
  Fd fd(mkostemp(path.data(), O_CLOEXEC));
  if (!fd) {
    throw Error("cannot make a scratch file in {}: {}. Set TMPDIR to a writable folder.", folder,
                strerror(errno));
  }
  const std::unique_ptr<const char, int (*)(const char*)> name(path.c_str(), unlink);
  open_too(path);
  return fd;
}

size_t read_fully(const Fd& fd, std::span<std::byte> buffer, const std::string& name) {
  size_t done = 0;
  while (done < buffer.size()) {
    const ssize_t got = read(fd.get(), buffer.data() + done, buffer.size() - done);
    if (got == 0) break;
    if (got < 0 && errno != EINTR) throw system_error(name);
    if (got > 0) done += static_cast<size_t>(got);
  }
  return done;
}

void write_fully(const Fd& fd, Bytes bytes, const std::string& name) {
  while (!bytes.empty()) {
    const ssize_t put = write(fd.get(), bytes.data(), bytes.size());
    if (put < 0 && errno != EINTR) throw system_error(name);
    if (put > 0) bytes = bytes.subspan(static_cast<size_t>(put));
  }
}

std::string read_all(const Fd& fd, const std::string& name) {
  std::string text;
  std::array<char, 16384> buffer{};
  while (const size_t got = read_fully(fd, std::as_writable_bytes(std::span(buffer)), name)) {
    text.append(buffer.data(), got);
  }
  return text;
}

std::optional<std::string> read_file(const std::string& path) {
  const Fd fd = open_regular_file(path);
  return fd ? std::optional(read_all(fd, path)) : std::nullopt;
}

std::string read_value(const std::string& path) {
  try {
    return std::string(trim(read_file(path).value_or("")));
  } catch (const Error&) {
    return {};
  }
}

std::vector<std::string> list_folder(const std::string& path) {
  std::vector<std::string> names;
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir(path.c_str()), closedir);
  while (const dirent* entry = folder ? readdir(folder.get()) : nullptr) {
    if (entry->d_name[0] != '.') names.emplace_back(entry->d_name);
  }
  std::ranges::sort(names, [](const std::string& a, const std::string& b) {
    return strverscmp(a.c_str(), b.c_str()) < 0;
  });
  return names;
}

}  // namespace weave
