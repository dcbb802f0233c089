// Writes perf.data files for tests. It follows the kernel's and perf's documentation and shares no
// code with the reader, so that the two cannot agree on a mistake.
#pragma once

#include <linux/perf_event.h>
#include <sys/mman.h>
#include <zstd.h>

#include <algorithm>
#include <cstdint>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "base/file.h"

namespace weave::test {

// The types of the records that perf itself writes.
enum UserRecordType : uint32_t {
  kHeaderAttr = 64,
  kFinishedRound = 68,
  kAuxtrace = 71,
  kHeaderFeature = 80,
  kCompressed = 81,
  kCompressed2 = 83,
};

// Returns the values' bytes, one after another.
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
  size_t event = 0;
  uint64_t time = 0;
  uint64_t weight = 0;
  uint64_t phys_addr = 0;
  uint64_t data_page_size = 0;

  bool operator==(const WrittenSample&) const = default;
};

class Writer {
 public:
  // `attr_size` may be more than this machine's headers know.
  explicit Writer(uint32_t attr_size = sizeof(perf_event_attr)) : attr_size_(attr_size) {}

  // IDENTIFIER and PHYS_ADDR are always added to `sample_type`.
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
    const uint64_t length = random_() % 4;
    field(PERF_SAMPLE_IP, noise(1));
    field(PERF_SAMPLE_TID, noise(1));
    field(PERF_SAMPLE_TIME, pack(sample.time));
    for (const uint64_t bit : {PERF_SAMPLE_ADDR, PERF_SAMPLE_ID, PERF_SAMPLE_STREAM_ID,
                               PERF_SAMPLE_CPU, PERF_SAMPLE_PERIOD})
      field(bit, noise(1));
    field(PERF_SAMPLE_READ, read_values(attr.read_format, length));
    field(PERF_SAMPLE_CALLCHAIN, pack(length) + noise(length));
    field(PERF_SAMPLE_RAW,
          pack(static_cast<uint32_t>(4 + 8 * length), uint32_t{7}) + noise(length));
    field(PERF_SAMPLE_BRANCH_STACK, pack(length) + noise(1 + 3 * length));
    field(PERF_SAMPLE_REGS_USER, pack(length % 3) + noise(length % 3 != 0 ? 3 : 0));
    field(PERF_SAMPLE_STACK_USER, pack(8 * length) + noise(length != 0 ? length + 1 : 0));
    field(PERF_SAMPLE_WEIGHT, pack(sample.weight));
    field(PERF_SAMPLE_WEIGHT_STRUCT,
          pack(static_cast<uint32_t>(sample.weight), uint32_t{0xabcdabcd}));
    field(PERF_SAMPLE_DATA_SRC, noise(1));
    field(PERF_SAMPLE_TRANSACTION, noise(1));
    field(PERF_SAMPLE_REGS_INTR, pack(length % 3) + noise(length % 3 != 0 ? 2 : 0));
    field(PERF_SAMPLE_PHYS_ADDR, pack(sample.phys_addr));
    field(PERF_SAMPLE_CGROUP, noise(1));
    field(PERF_SAMPLE_DATA_PAGE_SIZE, pack(sample.data_page_size));
    field(PERF_SAMPLE_CODE_PAGE_SIZE, noise(1));
    data += record(PERF_RECORD_SAMPLE, body);
  }

  // Replaces the data with one zstd stream, cut at random places into records of `type`, which is
  // kCompressed or kCompressed2.
  void compress(uint32_t type) {
    std::string stream(ZSTD_compressBound(data.size()), '\0');
    stream.resize(ZSTD_compress(stream.data(), stream.size(), data.data(), data.size(), 1));
    data.clear();
    for (size_t at = 0, size = 0; at < stream.size(); at += size) {
      size = std::min<size_t>(1 + random_() % 300, stream.size() - at);
      const std::string part = stream.substr(at, size);
      data += record(type, type == kCompressed
                               ? part
                               : pack(uint64_t{size}) + part + std::string(-size % 8, '\0'));
      data += record(kFinishedRound, "");
    }
  }

  std::string as_pipe() const {
    std::string out = "PERFILE2" + pack(uint64_t{16});
    for (size_t i = 0; i < attrs_.size(); ++i)
      out += record(kHeaderAttr, attr_bytes(i) + pack(id_of(i)));
    return out + record(kHeaderFeature, pack(kEventDescFeature) + event_descriptions()) + data;
  }

  std::string as_file() const {
    constexpr uint64_t kHeaderSize = 104;
    std::string ids;
    std::string attrs;
    for (size_t i = 0; i < attrs_.size(); ++i) {
      attrs += attr_bytes(i) + pack(kHeaderSize + ids.size(), uint64_t{8});
      ids += pack(id_of(i));
    }
    const uint64_t data_offset = kHeaderSize + ids.size() + attrs.size();
    const std::string feature = event_descriptions();
    return "PERFILE2" +
           pack(kHeaderSize, uint64_t{attr_size_ + 16}, kHeaderSize + ids.size(), attrs.size(),
                data_offset, data.size()) +
           std::string(16, '\0') + pack(uint64_t{1} << kEventDescFeature) + std::string(24, '\0') +
           ids + attrs + data + pack(data_offset + data.size() + 16, feature.size()) + feature;
  }

  std::string data;

 private:
  static constexpr uint64_t kEventDescFeature = 12;

  // Unlike the kernel's ids, these are far apart and falling, which tests the reader's slow path.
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

// Holds bytes in a file in memory, which has a path for as long as this lives.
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
