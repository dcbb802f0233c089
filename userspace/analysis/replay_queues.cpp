#include "analysis/replay_queues.h"

namespace weave::analysis {

using timeline::QueuePoint;
using Work = ReplayedQueues::Work;

// Ranks arrive in the order of their recorded starts.
void Meeting::arrive(const Moment& start, const Lanes& left_out) {
  const Lanes others = last_arrival.shift - ns_between(last_arrival.time, start.time);
  last_arrival = {start.time, max(others, start.shift - left_out), start.path};
  ++arrived;
}

Moment Work::end_of_collective() const {
  if (meeting->arrived < 2 || slice->end < meeting->last_arrival.time) return own_end;
  const Moment& last = meeting->last_arrival;
  return {slice->end, last.shift + (meeting->factors - 1) * ns_between(last.time, slice->end),
          last.path};
}

Work& ReplayedQueues::Queue::add(const timeline::GpuSlice& slice) {
  Work& work = works_.size() < kLength ? works_.emplace_back() : works_[count_ % kLength];
  ++count_;
  work.slice = &slice;
  work.meeting.reset();
  return work;
}

const Work* ReplayedQueues::Queue::last_ended_by(uint64_t time) const {
  for (size_t age = 0; age < size(); ++age) {
    if (newest(age).slice->end <= time) return &newest(age);
  }
  return nullptr;
}

const Work* ReplayedQueues::Queue::at(const QueuePoint& point) const {
  const bool is_exact = point.queue == QueuePoint::kNoQueue;
  if (!is_exact && (point.queue != id || point.agent != agent)) return nullptr;
  for (size_t age = 0; age < size(); ++age) {
    const uint64_t correlation = newest(age).slice->correlation;
    if (correlation == 0 || correlation > point.correlation) continue;
    if (!is_exact || correlation == point.correlation) return &newest(age);
  }
  return nullptr;
}

ReplayedQueues::Queue& ReplayedQueues::use(uint32_t agent, uint32_t id) {
  constexpr size_t kMaxRecent = 64;
  if (!recent_.empty() && recent_[0]->id == id && recent_[0]->agent == agent) return *recent_[0];
  Queue*& queue = by_id_[{agent, id}];
  if (queue == nullptr) {
    queue = &queues_.emplace_back();
    queue->agent = agent;
    queue->id = id;
  }
  std::erase(recent_, queue);
  if (recent_.size() == kMaxRecent) recent_.pop_back();
  recent_.insert(recent_.begin(), queue);
  return *queue;
}

const Work* ReplayedQueues::last_ended_by(uint64_t time, const Queue* except) const {
  const Work* last = nullptr;
  for (const Queue* queue : recent_) {
    const Work* work = queue != except ? queue->last_ended_by(time) : nullptr;
    if (work != nullptr && (last == nullptr || work->slice->end > last->slice->end)) last = work;
  }
  return last;
}

const Work* ReplayedQueues::at(const QueuePoint& point) const {
  for (const Queue* queue : recent_) {
    if (const Work* work = queue->at(point)) return work;
  }
  return nullptr;
}

}  // namespace weave::analysis
