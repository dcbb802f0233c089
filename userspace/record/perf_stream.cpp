#include "record/perf_stream.h"

#include <fcntl.h>
#include <sys/utsname.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/error.h"
#include "perfdata/encoding.h"

namespace weave::record {
namespace {

using perfdata::as_bytes;
using perfdata::as_text;
using perfdata::Cursor;
using perfdata::Record;

// Any user may make a pipe this large.
constexpr int kPipeBytes = 1 << 20;
// A flood of perf's records must not keep us from the job's rings.
constexpr size_t kMaxBytesPerRead = size_t{8} << 20;

// Two kinds of record are followed by data that their header's size leaves out.
uint64_t size_of_following_data(const Record& record) {
  if (record.type == perfdata::kRecordAuxtrace) return Cursor(record.body).u64();
  return record.type == perfdata::kRecordTracingData ? Cursor(record.body).u32() : 0;
}

// The body is an attr, which says how long it is, and then the event's ids.
perfdata::EventDescription parse_event(Bytes body) {
  Cursor head(body);
  head.u32();  // type
  Cursor in(body);
  const std::string_view attr = as_text(in.take(head.u32()));
  perfdata::EventDescription event = {.attr = {}};
  const size_t known = attr.copy(reinterpret_cast<char*>(&event.attr), sizeof event.attr);
  event.newer_fields = attr.substr(known);
  while (in.rest().size() >= sizeof(uint64_t)) event.ids.push_back(in.u64());
  return event;
}

}  // namespace

PerfStream::PerfStream() : buffer_(size_t{256} << 10) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) throw system_error("pipe");
  pipe_ = Fd(ends[0]);
  write_end_ = Fd(ends[1]);
  fcntl(fd(), F_SETFL, O_NONBLOCK);
  fcntl(fd(), F_SETPIPE_SZ, kPipeBytes);
  utsname host{};
  uname(&host);
  meta_.hostname = host.nodename;
  meta_.os_release = host.release;
  meta_.arch = host.machine;
}

bool PerfStream::read() {
  size_t total = 0;
  while (pipe_ && total < kMaxBytesPerRead) {
    if (filled_ == buffer_.size()) buffer_.resize(2 * buffer_.size());
    const ssize_t size = ::read(fd(), buffer_.data() + filled_, buffer_.size() - filled_);
    if (size == 0) pipe_ = Fd();
    if (size <= 0) break;
    total += static_cast<size_t>(size);
    filled_ += static_cast<size_t>(size);

    size_t taken = std::min(header_bytes_left_, filled_);
    header_bytes_left_ -= taken;
    taken += take_records({buffer_.data() + taken, filled_ - taken});
    filled_ -= taken;
    memmove(buffer_.data(), buffer_.data() + taken, filled_);
  }
  return total > 0;
}

size_t PerfStream::take_records(std::string_view bytes) {
  std::string_view rest = bytes;
  while (rest.size() >= sizeof(perf_event_header) && failure_.empty()) {
    const auto header = perfdata::load<perf_event_header>(as_bytes(rest).data());
    if (header.size < sizeof header) {
      failure_ = "perf wrote something that is not a record";
      break;
    }
    if (header.size > rest.size()) break;
    const Record record = {.type = header.type,
                           .misc = header.misc,
                           .body = as_bytes(rest).first(header.size).subspan(sizeof header)};
    const uint64_t following = size_of_following_data(record);
    if (following > rest.size() - header.size) break;
    const std::string_view whole = rest.substr(0, header.size + following);
    rest.remove_prefix(whole.size());

    if (on_record_) {
      on_record_(record, whole);
    } else if (!add_to_description(record, whole.substr(header.size))) {
      held_back_ += whole;
    }
  }
  return failure_.empty() ? bytes.size() - rest.size() : bytes.size();
}

bool PerfStream::add_to_description(const Record& record, std::string_view following_data) {
  constexpr uint64_t kEventUpdateName = 2;
  Cursor in(record.body);
  switch (record.type) {
    case perfdata::kRecordAttr: {
      const perfdata::EventDescription& event =
          description_.events.emplace_back(parse_event(record.body));
      meta_.add_event(std::as_bytes(std::span(&event.attr, 1)),
                      std::as_bytes(std::span(event.ids)));
      return true;
    }
    case perfdata::kRecordFeature: {
      // A feature without data only marks the end of the features.
      const auto feature = static_cast<uint32_t>(in.u64());
      if (in.rest().empty()) return true;
      description_.features[feature] = as_text(in.rest());
      meta_.add_feature(feature, in.rest());
      return true;
    }
    case perfdata::kRecordTracingData:
      description_.features[perfdata::kFeatureTracingData] = following_data;
      meta_.add_feature(perfdata::kFeatureTracingData, as_bytes(following_data));
      return true;
    case perfdata::kRecordEventUpdate: {
      if (in.u64() != kEventUpdateName) return false;
      const uint64_t id = in.u64();
      meta_.name_event(id, perfdata::text_in(in.rest()));
      return true;
    }
    default:
      return false;
  }
}

perfdata::FileDescription PerfStream::description() const {
  perfdata::FileDescription description = description_;
  for (const perfdata::Event& event : meta_.events())
    description.events[event.index].name = meta_.name_of(event);
  return description;
}

void PerfStream::deliver_to(OnRecord on_record) {
  on_record_ = std::move(on_record);
  take_records(std::exchange(held_back_, {}));
}

}  // namespace weave::record
