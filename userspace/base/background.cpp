#include "base/background.h"

#include <future>

namespace weave {

// <future> is slow to compile, so it is kept out of the header.
struct Background::Job {
  std::future<void> result;
};

Background::Background() : job_(std::make_unique<Job>()) {}
Background::~Background() = default;

void Background::start(std::function<void()> job) {
  wait();
  job_->result = std::async(std::launch::async | std::launch::deferred, std::move(job));
}

void Background::wait() {
  if (job_->result.valid()) job_->result.get();
}

}  // namespace weave
