// `perf weave top` joins the recorder, which dumps each interval, with top/, which shows it.
#include <fmt/format.h>
#include <sys/stat.h>

#include <chrono>
#include <exception>
#include <optional>
#include <set>

#include "base/own_command.h"
#include "base/strings.h"
#include "base/text.h"
#include "cli/common_options.h"
#include "cli/perf_signals.h"
#include "cli/print.h"
#include "cli/verbs.h"
#include "config/values.h"
#include "record/live.h"
#include "record/recorder.h"
#include "record/rocm_environment.h"
#include "record/user.h"
#include "report/text_table.h"
#include "top/figures.h"
#include "top/json.h"
#include "top/screen.h"

namespace weave::cli {
namespace {

std::chrono::nanoseconds parse_interval(const std::string& text) {
  constexpr double kLeastSeconds = 0.5, kMostSeconds = 60;
  const std::chrono::duration<double> interval(config::parse_amount(text, "interval_s"));
  if (!(interval.count() >= kLeastSeconds && interval.count() <= kMostSeconds))
    throw Error("'{}' is not between 500ms and 60s", text);
  return std::chrono::round<std::chrono::nanoseconds>(interval);
}

// The program at the other end of a pipe, such as tee, may well be writing on the terminal.
bool is_pipe(int fd) {
  struct stat status {};
  return fstat(fd, &status) == 0 && (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode));
}

class TopVerb final : public Verb {
 public:
  void declare_options(OptionList& options) override {
    options.add("-p,--pid", job_.pids, "Watch these running processes")
        .comma_separated()
        .one_word_per_use()
        .value_name("PID");
    options
        .add_parsed(
            "-I,--interval", [this](const std::string& text) { interval_ = parse_interval(text); },
            "The time between refreshes, such as 500ms; by default 1s")
        .value_name("TIME");
    options.add_flag("--json", json_, "Print a line of JSON for each interval");
    options.add("--gpu", gpus_, "Only these devices").comma_separated().one_word_per_use();
    options.add("--step", step_, "The range or mark that begins each step").value_name("NAME");
    add_library_options(options, libraries_);
    options.add_command(job_.command);
    options.set_footer(
        "Examples:\n"
        "  perf weave top -- CMD [ARGS...]\n"
        "  perf weave top -p PID\n\n"
        "q leaves the screen and lets CMD run on. Ctrl-C interrupts CMD.");
  }

  int run() override {
    if (!job_.command.empty() && !job_.pids.empty())
      return wrong_usage("Give either -p or a command");
    exit_when_perf_does();
    record::open_closed_standard_streams();
    record::make_live(job_, interval_);
    job_.settings.flight.step = step_;
    job_.on_dump = [this](const record::Dump& dump) { show_interval(dump); };
    reader_.emplace(libraries_, gpus_);
    choose_output();
    return watch();
  }

 private:
  std::string title() const {
    if (!job_.command.empty()) return join(job_.command, " ");
    return job_.pids.empty() ? "All processes"
                             : fmt::format("Process {}", fmt::join(job_.pids, ", "));
  }

  // JSON has stdout to itself. Otherwise, a stdout that has been redirected is the command's.
  void choose_output() {
    const bool is_stdout_ours = json_ || job_.command.empty() || isatty(STDOUT_FILENO) != 0;
    const int fd = is_stdout_ours ? STDOUT_FILENO : STDERR_FILENO;
    if (!json_ && top::can_show_screen(fd) && !is_pipe(STDOUT_FILENO)) {
      const std::optional<record::User> user = record::User::find(job_.settings.user);
      screen_.emplace(fd, user ? std::optional(user->uid) : std::nullopt);
      screen_->show({.title = title()});
      return;
    }
    log_ = top::duplicate(fd);
    log_width_ = report::terminal_width();
    if (json_) dup2(STDERR_FILENO, STDOUT_FILENO);
  }

  // The screen closes while the recorder still has the signals blocked, so none can spoil that.
  std::optional<record::RecordResult> record_with_screen() {
    if (!screen_) return recorder_->record();
    screen_->open([this] { recorder_->end_recording(); });
    try {
      std::optional<record::RecordResult> result = recorder_->record();
      screen_->close();
      return result;
    } catch (...) {
      screen_->close();
      throw;
    }
  }

  int watch() {
    record::Recorder recorder(job_);
    recorder_ = &recorder;
    const std::optional<record::RecordResult> result = record_with_screen();
    if (result && !result->failure.empty())
      print_message(fmt::format("the recording failed: {}", result->failure));
    if (result && !has_seen_gpu_) print_message("no GPU work was seen: " + why_no_gpu_);
    const int status = recorder.wait_for_command();
    if (result)
      record::explain_early_abort(status, !result->check_ins.gpus.empty(),
                                  "'perf weave record --no-tracing.rocm'");
    return status == 0 && has_failed_ ? kFailure : status;
  }

  // This runs on a thread of the recorder's.
  void show_interval(const record::Dump& dump) {
    if (has_failed_) return;
    try {
      top::View view = {.title = title(), .figures = reader_->read(dump.path, dump.steps)};
      has_seen_gpu_ = has_seen_gpu_ || !view.figures->gpus.empty();
      if (view.figures->gpus.empty()) view.why_no_gpu = why_no_gpu_ = explain(*view.figures);
      if (!json_) print_new_warnings(view.figures->warnings);
      if (screen_) return screen_->show(std::move(view));
      const std::string text = json_ ? to_json(*view.figures) : to_text(view, log_width_);
      write_fully(log_, std::as_bytes(std::span(text)), "cannot write the figures");
    } catch (const std::exception& error) {
      print_message(error.what());
      has_failed_ = true;
      recorder_->end_recording();
    }
  }

  std::string explain(const top::Figures& figures) const {
    for (const perfdata::Absence& absence : figures.absent) {
      if (absence.stream == "GPU tracing") return absence.cause;
    }
    if (!gpus_.empty()) return "there has been none on the GPUs that --gpu names";
    return with_own_command(record::why_no_gpu_work_yet(job_));
  }

  // Most warnings would come again in each interval.
  void print_new_warnings(const Warnings& warnings) {
    constexpr size_t kMaxWarnings = 20;
    for (const std::string& warning : warnings) {
      if (printed_warnings_.size() < kMaxWarnings && printed_warnings_.insert(warning).second)
        print_message("warning: " + warning);
    }
  }

  record::RecordJob job_;
  std::chrono::nanoseconds interval_ = std::chrono::seconds(1);
  bool json_ = false;
  std::vector<uint32_t> gpus_;
  std::string step_;
  analysis::Libraries libraries_;

  std::optional<top::FigureReader> reader_;
  std::optional<top::Screen> screen_;
  Fd log_;  // Without a screen, the text or the JSON goes here.
  size_t log_width_ = 0;
  record::Recorder* recorder_ = nullptr;
  std::set<std::string> printed_warnings_;
  std::string why_no_gpu_;
  bool has_seen_gpu_ = false;
  bool has_failed_ = false;
};

}  // namespace

std::unique_ptr<Verb> make_top_verb() { return std::make_unique<TopVerb>(); }

}  // namespace weave::cli
