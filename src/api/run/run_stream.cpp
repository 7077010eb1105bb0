#include <unistd.h>

#include "api/answers/describe_bundle.h"
#include "api/answers/describe_prediction.h"
#include "api/run/run.h"
#include "runtime/sessions/batches.h"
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

/// What standard output carries for each frame.
enum class Stream : uint8_t { kNothing, kFloats, kLines, kPictures };

Stream stream_for(const RunOptions& options, Task task) {
  const bool has_folder = !options.output.empty() && !options.to_standard_output();
  if (options.picture && !has_folder) return Stream::kPictures;
  if (task != Task::kTensors && task != Task::kClassify) return Stream::kLines;
  return !options.to_standard_output() ? Stream::kNothing : options.wants_json ? Stream::kLines : Stream::kFloats;
}

/// As a PPM, which states its own size.
void write_picture(const Image& picture) {
  write_standard_output(bytes_of(fmt::format("P6\n{} {}\n255\n", picture.width, picture.height)));
  write_standard_output(std::as_bytes(std::span(picture.rgb)));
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
        engines_(sessions.for_stream(entry_, options.every_npu)),
        predictor_(sessions.predictor()),
        stream_(stream_for(options, sessions.file().task())) {}

  Answer run() {
    if (!options_.output.empty() && !options_.to_standard_output()) {
      folders_.emplace(options_.output, options_.inputs, sessions_.file(), options_.results());
      folders_->claim({}, [] { return SIZE_MAX; });
      make_folder(options_.output);
    }
    refuse_useless_streams();
    predictor_.ask(options_.predict);
    become_filter();
    run_pipeline(*this, engines_.size());
    if (totals_.frames == 0) fail("no frame came on standard input\n  see what the program before the pipe says");
    Answer answer = summary();
    if (stream_ == Stream::kNothing) return answer;
    answer.text.pop_back();
    reporter_.note(answer.text);
    return {.json = nullptr};
  }

  /// The whole frames of a batch that the input's end cuts short are run, before a broken one is reported.
  bool read(Frame& frame, const std::stop_token& stop) override {
    const size_t size = decoder_.frame_bytes(), wanted = size * signature_.batch();
    const std::shared_ptr<std::byte> memory = allocate_aligned(wanted);
    const size_t received = stray_bytes_ > 0 ? 0 : read_standard_input({memory.get(), wanted}, stop);
    frames_read_ += received / size;
    stray_bytes_ += received % size;
    if (received < size && stray_bytes_ > 0) {
      fail(
          "standard input ended {} bytes into frame {}, but a frame of {} has {}; {} before it got results\n"
          "  unless the source was cut off, check --stream, --format and --stride against it",
          stray_bytes_, frames_read_, decoder_.describe(), size, counted(frames_read_, "frame"));
    }
    frame.pixels = {memory, {memory.get(), received / size * size}};
    frame.since_arrival = {};
    return received > 0;
  }

  void prepare(Frame& frame) const override {
    frame.inputs = timed(frame.prepare_ms, [&] {
      std::vector<InputFile> photos;
      for (size_t at = 0; at < frame.pixels.size(); at += decoder_.frame_bytes())
        photos.emplace_back(decoder_.decode(frame.pixels.span().subspan(at, decoder_.frame_bytes())));
      return load_photos(photos, signature_);
    });
  }

  void infer(Frame& frame, size_t engine) override {
    frame.outputs = timed(frame.infer_ms, [&] { return engines_[engine]->run(frame.inputs); });
  }

  void write(const Frame& frame) override {
    for (size_t part = 0; part < frame.pixels.size() / decoder_.frame_bytes(); ++part) {
      write_part(frame, part);
      count(frame);
    }
  }

 private:
  void refuse_useless_streams() const {
    const BundleFile& file = sessions_.file();
    if (options_.picture && !has_picture(file))
      throw UsageError(fmt::format("{} has nothing for --picture to draw", file.name()));
    if (stream_ != Stream::kFloats && stream_ != Stream::kPictures) return;
    if (::isatty(STDOUT_FILENO) != 0)
      throw UsageError("this writes raw floats or pictures\n  send them to a pipe or a file, not to the terminal");
    for (const Port& output : file.outputs(entry_)) {
      if (output.varies && stream_ == Stream::kFloats) {
        fail(
            "the shape of '{}' depends on the data, so with -o - nothing would mark where a frame's results end\n"
            "  give -o a folder",
            output.name);
      }
    }
  }

  void write_part(const Frame& frame, size_t part) {
    const std::vector<Tensor> outputs = part_of_batch(frame.outputs, part, signature_.batch());
    if (stream_ == Stream::kFloats) {
      for (const Tensor& output : outputs) write_standard_output(output.to(DType::kF32).bytes().span());
      return;
    }
    const bool predicts = stream_ == Stream::kLines || sessions_.file().decoding().is_spatial();
    const Prediction found = predicts ? predictor_.predict(entry_, outputs, options_.frames.size) : Prediction();
    const ByteSpan pixels = frame.pixels.span().subspan(part * decoder_.frame_bytes(), decoder_.frame_bytes());
    const Image picture = options_.picture ? predictor_.draw(entry_, outputs, decoder_.decode(pixels), found) : Image();
    if (stream_ == Stream::kPictures) return write_picture(picture);

    Json line = {{"frame", totals_.frames}};
    if (folders_)
      save({part_of_batch(frame.inputs, part, signature_.batch())[0], outputs, found.map(), picture}, *folders_, line);
    if (stream_ != Stream::kLines) return;
    describe_prediction(sessions_.file().task(), found, predictor_.labels(), line);
    if (found.embedding.present() && !folders_ && found.top.empty()) line["embedding"] = found.embedding.values();
    write_standard_output(bytes_of(line.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n"));
  }

  struct Saved {
    const Tensor& input;
    const std::vector<Tensor>& outputs;
    const Tensor& map;
    const Image& picture;
  };

  /// Nobody knows how many frames will come, so an earlier stream's results go as soon as there is a new one.
  void save(const Saved& saved, const OutputFolder& folders, Json& line) const {
    const size_t number = totals_.frames;
    if (number == 0) folders.remove_stale({}, 1);
    const ResultFiles& files = folders.files_of({});
    const Path folder = folders.make({}, number, number + 1);
    for (size_t index = 0; const Port& port : sessions_.file().outputs(entry_))
      line["outputs"][port.name] = files.outputs.at(index).save(folder, saved.outputs[index]), ++index;
    if (options_.save_inputs) files.inputs.at(0).save(folder, saved.input);
    if (files.map) line[map_key(sessions_.file().task())] = files.map->save(folder, saved.map);
    if (options_.picture && files.picture) line["picture"] = files.picture->save(folder, saved.picture);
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

  std::vector<Port> outputs_of_a_frame() const {
    std::vector<Port> ports = sessions_.file().outputs(entry_);
    for (Port& port : ports) port.type = part_of_batch(port.type, signature_.batch());
    return ports;
  }

  Answer summary() const {
    const size_t npus = engines_.size() / DeviceSessions::kSessionsForAnNpu;
    Answer answer;
    answer.text = fmt::format("ran {} of {} on {}{}\n", counted(totals_.frames, "frame"), decoder_.describe(),
                              sessions_.backend().describe(answer.json),
                              npus > 1 ? fmt::format(", {} of them in turn", npus) : "");
    answer.json.update({{"npus", npus},
                        {"format", decoder_.describe()},
                        {"frames", totals_.frames},
                        {"frames_per_s", totals_.frames_per_second()}});
    describe_ports(outputs_of_a_frame(), "output", answer.json, answer);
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
  std::vector<Session*> engines_;
  Predictor predictor_;
  Stream stream_;
  std::optional<OutputFolder> folders_;
  size_t frames_read_ = 0;
  size_t stray_bytes_ = 0;  // Of a last frame that is not whole.
  StreamTotals totals_;
  Stopwatch since_first_;
  Stopwatch since_report_;
};

}  // namespace

Answer run_stream(DeviceSessions& sessions, const RunOptions& options, Reporter& reporter) {
  if (::isatty(STDIN_FILENO) != 0) throw UsageError("--stream reads frames from standard input\n  pipe ffmpeg into it");
  return Camera(sessions, options, reporter).run();
}

}  // namespace hexport::api
