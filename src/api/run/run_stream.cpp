#include <unistd.h>

#include "api/answers/describe_bundle.h"
#include "api/run/run.h"
#include "runtime/sessions/output_folder.h"
#include "runtime/sessions/pipeline.h"
#include "support/common/failure.h"
#include "support/common/text.h"
#include "support/platform/standard_streams.h"

namespace hexport::api {
namespace {

/// Often enough to watch, and seldom enough for a log.
constexpr double kReportMilliseconds = 10'000;

/// Sums alone, as a stream may run for months.
struct StreamTotals {
  size_t frames = 0;
  double elapsed_ms = 0;  ///< From the first frame's arrival to the last one's results.
  double prepare_ms = 0;
  double infer_ms = 0;
  double latency_ms = 0;

  double mean(double total) const { return total / static_cast<double>(frames); }
  double frames_per_second() const { return 1000 / mean(elapsed_ms); }
};

uint32_t entry_for_frames(const DeviceSessions& sessions, ImageSize size) {
  const uint32_t entry = sessions.entry_for(InputFile(Image::black(size.width, size.height)));
  if (sessions.file().signature(entry).preprocessing) return entry;
  fail("{} has no preprocessing for frames\n  compile a checkpoint, or an ONNX file with --mean and --std",
       sessions.file().name());
}

class Camera final : public PipelineStages {
 public:
  Camera(DeviceSessions& sessions, const RunOptions& options, Reporter& reporter)
      : sessions_(sessions),
        options_(options),
        reporter_(reporter),
        decoder_(options.frames),
        entry_(entry_for_frames(sessions, options.frames.size)),
        signature_(sessions.file().signature(entry_)),
        outputs_(sessions.file().outputs(entry_)),
        engines_(options.every_npu ? sessions.on_every_npu(entry_) : std::vector{&sessions[entry_]}) {}

  Answer run() {
    if (!options_.output.empty() && !options_.to_standard_output()) {
      folders_.emplace(options_.output, options_.inputs, sessions_.file(), options_.results());
      folders_->claim({}, [] { return SIZE_MAX; });
      make_folder(options_.output);
    }
    become_filter();
    run_pipeline(*this, engines_.size());
    if (totals_.frames == 0) fail("no frame came on standard input\n  see what the program before the pipe says");
    Answer answer = summary();
    if (!options_.to_standard_output()) return answer;
    answer.text.pop_back();
    reporter_.note(answer.text);
    return {};
  }

  bool read(Frame& frame, const std::stop_token& stop) override {
    const size_t size = decoder_.frame_bytes();
    const std::shared_ptr<std::byte> memory = allocate_aligned(size);
    const size_t received = read_standard_input({memory.get(), size}, stop);
    if (received == 0) return false;
    if (received < size) {
      fail(
          "standard input ended {} bytes into frame {}, but a frame of {} has {}; {} before it got results\n"
          "  unless the source was cut off, check --stream, --format and --stride against it",
          received, frame.number, decoder_.describe(), size, counted(frame.number, "frame"));
    }
    frame.pixels = {memory, {memory.get(), size}};
    frame.since_arrival = {};
    return true;
  }

  void prepare(Frame& frame) const override {
    frame.inputs =
        timed(frame.prepare_ms, [&] { return InputFile(decoder_.decode(frame.pixels.span())).load(signature_, 0); });
  }

  void infer(Frame& frame, size_t engine) override {
    frame.outputs = timed(frame.infer_ms, [&] { return engines_[engine]->run(frame.inputs); });
  }

  void write(const Frame& frame) override {
    if (options_.to_standard_output()) {
      for (const Tensor& output : frame.outputs) write_standard_output(output.to(DType::kF32).bytes().span());
    } else if (folders_) {
      save(frame, *folders_);
    }
    count(frame);
  }

 private:
  /// Nobody knows how many frames will come, so an earlier stream's results go as soon as there is a new one.
  void save(const Frame& frame, const OutputFolder& folders) const {
    if (frame.number == 0) folders.remove_stale({}, 1);
    const ResultFiles& files = folders.files_of({});
    const Path folder = folders.make({}, frame.number, frame.number + 1);
    for (size_t index = 0; index < outputs_.size(); ++index) files.outputs.at(index).save(folder, frame.outputs[index]);
    if (options_.save_inputs) files.inputs.at(0).save(folder, frame.inputs[0]);
  }

  void count(const Frame& frame) {
    if (totals_.frames++ == 0) since_first_ = since_report_ = frame.since_arrival;
    totals_.elapsed_ms = since_first_.milliseconds();
    totals_.prepare_ms += frame.prepare_ms;
    totals_.infer_ms += frame.infer_ms;
    totals_.latency_ms += frame.since_arrival.milliseconds();
    if (since_report_.milliseconds() < kReportMilliseconds) return;
    since_report_ = {};
    reporter_.note(fmt::format("{}, {:.1f} a second", counted(totals_.frames, "frame"), totals_.frames_per_second()));
  }

  Answer summary() const {
    Answer answer;
    answer.text = fmt::format("ran {} of {} on {}{}\n", counted(totals_.frames, "frame"), decoder_.describe(),
                              sessions_.backend().describe(answer.json),
                              engines_.size() > 1 ? fmt::format(", {} of them in turn", engines_.size()) : "");
    answer.json.update({{"npus", engines_[0]->uses_npu() ? engines_.size() : 0},
                        {"format", decoder_.describe()},
                        {"frames", totals_.frames},
                        {"frames_per_s", totals_.frames_per_second()}});
    describe_ports(outputs_, "output", answer.json, answer);
    sessions_.describe_usage(entry_, answer, reporter_);
    answer.row("frame rate", fmt::format("{:.1f} a second, end to end", totals_.frames_per_second()));
    describe_time("load_ms", "load", sessions_.timing().load_ms, answer);
    describe_time("preprocess_ms", "preprocess", totals_.mean(totals_.prepare_ms), answer);
    describe_time("mean_ms", "inference", totals_.mean(totals_.infer_ms), answer);
    describe_time("latency_ms", "latency", totals_.mean(totals_.latency_ms), answer);
    disown_emulated_times(answer);
    return answer;
  }

  DeviceSessions& sessions_;
  const RunOptions& options_;
  Reporter& reporter_;
  FrameDecoder decoder_;
  uint32_t entry_;
  Signature signature_;
  std::vector<Port> outputs_;
  std::vector<Session*> engines_;
  std::optional<OutputFolder> folders_;
  StreamTotals totals_;
  Stopwatch since_first_;
  Stopwatch since_report_;
};

}  // namespace

Answer run_stream(DeviceSessions& sessions, const RunOptions& options, Reporter& reporter) {
  if (::isatty(STDIN_FILENO) != 0) throw UsageError("--stream reads frames from standard input\n  pipe ffmpeg into it");
  if (options.to_standard_output() && ::isatty(STDOUT_FILENO) != 0) {
    throw UsageError("-o - writes raw floats\n  send them to a pipe or a file, not to the terminal");
  }
  return Camera(sessions, options, reporter).run();
}

}  // namespace hexport::api
