#include "export/findings.h"

#include "base/text.h"
#include "export/table.h"
#include "symbols/demangle.h"

namespace weave::output {
namespace {

using analysis::Cause;
using analysis::Device;
using analysis::IdleCause;
using analysis::Where;

constexpr size_t kMostDevices = 3, kMostLosses = 3;

std::string percent(uint64_t part, uint64_t whole) {
  const double share =
      100.0 * static_cast<double>(part) / static_cast<double>(std::max<uint64_t>(whole, 1));
  return fmt::format("{:.{}f} %", share, share < 1 || (share > 99 && share < 100) ? 1 : 0);
}

std::string brief(const std::string& name) { return symbols::shorten(name, 48); }

// "in decode_jpeg, computing on the host"
std::string describe(const IdleCause& cause, const Where& where) {
  const bool only_call = !where.calls.empty() && where.calls[0].name == where.function;
  std::string text = where.function == analysis::kUnknownFunction || only_call
                         ? ""
                         : "in " + brief(where.function) + ", ";
  if (cause.cause == Cause::kApiCall && !where.calls.empty())
    return text + "inside " + brief(where.calls[0].name);
  text += analysis::kCauses[static_cast<size_t>(cause.cause)].phrase;
  const std::vector<Blocker> blockers = blockers_of(where);
  if (blockers.empty() || 3 * blockers[0].ns < where.ns) return text;
  const Blocker& other = blockers[0];
  const std::string who =
      other.threads > 1
          ? fmt::format("{} threads were", other.threads)
          : fmt::format("{} {} was", other.pid == other.tid ? "process" : "thread", other.tid);
  return text + fmt::format(" while {} {}{}", who,
                            other.function == analysis::kUnknownFunction
                                ? ""
                                : "in " + brief(other.function) + ", ",
                            analysis::kCauses[static_cast<size_t>(other.cause)].phrase);
}

void add_device(const Device& device, bool one_host, Words& sentences) {
  const uint64_t idle = device.span - device.busy;
  const std::string name = printable(device_name(device, one_host));
  std::vector<std::pair<const IdleCause*, const Where*>> losses;
  for (const IdleCause& cause : device.idle) {
    for (const Where& where : cause.where) losses.emplace_back(&cause, &where);
  }
  std::ranges::stable_sort(losses, std::greater(),
                           [](const auto& loss) { return loss.second->ns; });
  if (losses.empty())
    sentences.push_back(name + " was never idle between its first work and its last.");
  for (size_t i = 0; i < std::min(losses.size(), kMostLosses); ++i) {
    const auto [cause, where] = losses[i];
    if (i > 0 && (20 * where->ns < idle || 200 * where->ns < device.span)) break;
    const std::string share = percent(where->ns, idle);
    sentences.push_back(i == 0 ? fmt::format("{} was idle {} of the run; {} of that {}.", name,
                                             percent(idle, device.span), share,
                                             describe(*cause, *where))
                               : fmt::format("Another {} ({}) was {}.", share,
                                             format_duration(where->ns), describe(*cause, *where)));
  }
  if (100 * device.collective > device.span) {
    sentences.push_back(fmt::format(
        "For {} of the run, {} ran only collective kernels, which spin while they wait.",
        percent(device.collective, device.span), name));
  }
}

}  // namespace

std::string device_name(const timeline::TraceDevice& device, bool one_host) {
  return fmt::format("GPU {}{}", device.id,
                     one_host || device.host.empty() ? "" : " of " + device.host);
}

std::vector<Blocker> blockers_of(const analysis::Where& where) {
  std::map<std::tuple<std::string, analysis::Cause, std::string>, Blocker> alike;
  for (const analysis::BlockedOn& one : where.blocked_on) {
    const auto [entry, is_new] =
        alike.try_emplace({one.thread, one.cause, one.function}, Blocker{one, 0});
    entry->second.ns += is_new ? 0 : one.ns;
    ++entry->second.threads;
  }
  std::vector<Blocker> all;
  all.reserve(alike.size());
  for (const auto& [key, blocker] : alike) all.push_back(blocker);
  std::ranges::stable_sort(all, std::greater(), &Blocker::ns);
  return all;
}

Words findings(const analysis::Report& report) {
  Words sentences;
  if (const auto slow = std::ranges::find(report.ranks, true, &analysis::Rank::is_straggler);
      slow != report.ranks.end()) {
    sentences.push_back(fmt::format(
        "The others wait for rank {}{}: it waited {} for them, and they up to {}.", slow->rank,
        slow->host.empty() ? "" : " on " + printable(slow->host), format_duration(slow->waited()),
        format_duration(std::ranges::max(report.ranks, {}, &analysis::Rank::waited).waited())));
  } else if (!report.ranks.empty()) {
    sentences.emplace_back("No one rank holds up the others.");
  }

  std::vector<const Device*> devices;
  for (const Device& device : report.gpu.devices) devices.push_back(&device);
  std::ranges::stable_sort(devices, std::greater(), [](const Device* device) {
    return device->span - device->busy + device->collective;
  });
  for (const Device* device : std::span(devices).first(std::min(devices.size(), kMostDevices)))
    add_device(*device, report.one_host, sentences);
  if (devices.empty()) return sentences;

  for (const IdleCause& cause : devices[0]->idle) {
    if (!cause.remedies.empty() && 10 * cause.ns > devices[0]->span - devices[0]->busy)
      sentences.push_back(
          fmt::format("Some causes are unknown because {}.", cause.remedies[0].name));
  }
  uint64_t all = 0;
  for (const analysis::Kernel& kernel : report.gpu.kernels) all += kernel.duration.total();
  if (report.gpu.kernels.size() > 1) {
    const analysis::Kernel& top = report.gpu.kernels[0];
    sentences.push_back(fmt::format("The largest kernel, {}, took {} of all kernel time.",
                                    brief(top.name), percent(top.duration.total(), all)));
  }
  return sentences;
}

}  // namespace weave::output
