// Writes perf.data files from a description, straight from the kernel's and perf's documentation.
#pragma once

#include <linux/perf_event.h>
#include <sys/mman.h>
#include <zstd.h>

#include <random>
#include <string>
#include <vector>

#include "base/file.h"

namespace weave::test {

template <class... T>
std::string pack(const T&... values) {
  std::string out;
  (out.append(reinterpret_cast<const char*>(&values), sizeof values), ...);
  return out;
}

inline std::string record(uint32_t type, const std::string& body) {
  return pack(type, uint16_t{0}, static_cast<uint16_t>(8 + body.size())) + body;
}

struct WrittenSample {
  size_t event;
  uint64_t time;
  uint64_t weight;
  uint64_t phys_addr;
  uint64_t data_page_size;

  bool operator==(const WrittenSample&) const = default;
};

class Writer {
 public:
  // `attr_size` may be more than this machine's headers know.
  explicit Writer(uint32_t attr_size = sizeof(perf_event_attr)) : attr_size_(attr_size) {}

  // Its samples carry an IDENTIFIER, and PHYS_ADDR.
  void add_event(const std::string& name, uint64_t sample_type, uint64_t read_format = 0) {
    perf_event_attr attr{};
    attr.type = PERF_TYPE_RAW;
    attr.size = attr_size_;
    attr.sample_type = sample_type | PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_PHYS_ADDR;
    attr.read_format = read_format;
    attr.sample_regs_user = 0b1011;
    attr.sample_regs_intr = 0b11;
    attr.branch_sample_type = PERF_SAMPLE_BRANCH_HW_INDEX;
    attrs_.push_back(attr);
    names_.push_back(name);
  }

  // Fields that `sample` does not give are filled with noise, of random length where that varies.
  void add_sample(const WrittenSample& sample) {
    const perf_event_attr& attr = attrs_[sample.event];
    std::string body = pack(id_of(sample.event));
    const auto field = [&](uint64_t bit, const std::string& bytes) {
      if ((attr.sample_type & bit) != 0) body += bytes;
    };
    const uint64_t n = random_() % 4;
    field(PERF_SAMPLE_IP, noise(1));
    field(PERF_SAMPLE_TID, noise(1));
    field(PERF_SAMPLE_TIME, pack(sample.time));
    for (const uint64_t bit : {PERF_SAMPLE_ADDR, PERF_SAMPLE_ID, PERF_SAMPLE_STREAM_ID,
                               PERF_SAMPLE_CPU, PERF_SAMPLE_PERIOD})
      field(bit, noise(1));
    field(PERF_SAMPLE_READ, read_values(attr.read_format, n));
    field(PERF_SAMPLE_CALLCHAIN, pack(n) + noise(n));
    field(PERF_SAMPLE_RAW, pack(static_cast<uint32_t>(4 + 8 * n), uint32_t{7}) + noise(n));
    field(PERF_SAMPLE_BRANCH_STACK, pack(n) + noise(1 + 3 * n));
    field(PERF_SAMPLE_REGS_USER, pack(n % 3) + noise(n % 3 != 0 ? 3 : 0));
    field(PERF_SAMPLE_STACK_USER, pack(8 * n) + noise(n != 0 ? n + 1 : 0));
    field(PERF_SAMPLE_WEIGHT, pack(sample.weight));
    field(PERF_SAMPLE_WEIGHT_STRUCT,
          pack(static_cast<uint32_t>(sample.weight), uint32_t{0xabcdabcd}));
    field(PERF_SAMPLE_DATA_SRC, noise(1));
    field(PERF_SAMPLE_TRANSACTION, noise(1));
    field(PERF_SAMPLE_REGS_INTR, pack(n % 3) + noise(n % 3 != 0 ? 2 : 0));
    field(PERF_SAMPLE_PHYS_ADDR, pack(sample.phys_addr));
    field(PERF_SAMPLE_CGROUP, noise(1));
    field(PERF_SAMPLE_DATA_PAGE_SIZE, pack(sample.data_page_size));
    field(PERF_SAMPLE_CODE_PAGE_SIZE, noise(1));
    data += record(PERF_RECORD_SAMPLE, body);
  }

  // One zstd stream, in records of type 81 or 83 that end anywhere.
  void compress(uint32_t type) {
    std::string stream(ZSTD_compressBound(data.size()), '\0');
    stream.resize(ZSTD_compress(stream.data(), stream.size(), data.data(), data.size(), 1));
    data.clear();
    for (size_t at = 0, size = 0; at < stream.size(); at += size) {
      size = std::min<size_t>(1 + random_() % 300, stream.size() - at);
      const std::string piece = stream.substr(at, size);
      data += record(
          type, type == 81 ? piece : pack(uint64_t{size}) + piece + std::string(-size % 8, '\0'));
      data += record(68, "");
    }
  }

  std::string as_pipe() const {
    std::string out = "PERFILE2" + pack(uint64_t{16});
    for (size_t i = 0; i < attrs_.size(); ++i) out += record(64, attr_bytes(i) + pack(id_of(i)));
    return out + record(80, pack(uint64_t{12}) + event_descriptions()) + data;
  }

  std::string as_file() const {
    constexpr uint64_t kHeader = 104;
    std::string ids;
    std::string attrs;
    for (size_t i = 0; i < attrs_.size(); ++i) {
      attrs += attr_bytes(i) + pack(kHeader + ids.size(), uint64_t{8});
      ids += pack(id_of(i));
    }
    const uint64_t data_at = kHeader + ids.size() + attrs.size();
    const std::string feature = event_descriptions();
    return "PERFILE2" +
           pack(kHeader, uint64_t{attr_size_ + 16}, kHeader + ids.size(), attrs.size(), data_at,
                data.size()) +
           std::string(16, '\0') + pack(uint64_t{1} << 12) + std::string(24, '\0') + ids + attrs +
           data + pack(data_at + data.size() + 16, feature.size()) + feature;
  }

  std::string data;

 private:
  // Far apart and falling, unlike the kernel's.
  static uint64_t id_of(size_t event) { return 1'000'000'000 - event * 1'000'000; }

  std::string noise(uint64_t words) {
    std::string out;
    for (; words > 0; --words) out += pack(uint64_t{random_()});
    return out;
  }

  std::string read_values(uint64_t format, uint64_t members) {
    const uint64_t times = (format & 1) + (format >> 1 & 1);
    const uint64_t each = 1 + (format >> 2 & 1) + (format >> 4 & 1);
    return (format & PERF_FORMAT_GROUP) != 0 ? pack(members) + noise(times + members * each)
                                             : noise(times + each);
  }

  std::string attr_bytes(size_t event) const {
    std::string bytes = pack(attrs_[event]);
    bytes.resize(attr_size_, '\x55');
    return bytes;
  }

  std::string event_descriptions() const {
    std::string out = pack(static_cast<uint32_t>(attrs_.size()), attr_size_);
    for (size_t i = 0; i < attrs_.size(); ++i) {
      out += attr_bytes(i) + pack(uint32_t{1}, uint32_t{64}) + names_[i] +
             std::string(64 - names_[i].size(), '\0') + pack(id_of(i));
    }
    return out;
  }

  uint32_t attr_size_;
  std::vector<perf_event_attr> attrs_;
  std::vector<std::string> names_;
  std::mt19937_64 random_{1};
};

// Gives bytes a path, for as long as it lives.
class MemoryFile {
 public:
  explicit MemoryFile(std::string_view content) : fd_(memfd_create("test", MFD_CLOEXEC)) {
    write_fully(fd_, std::as_bytes(std::span(content)), "memfd");
  }
  std::string path() const { return "/proc/self/fd/" + std::to_string(fd_.get()); }

 private:
  Fd fd_;
};

}  // namespace weave::test
