#include "api/run_flags/run_flags.h"

#include <charconv>

#include "support/common/failure.h"

namespace hexport::api {
namespace {

void add_stream(CLI::App& command, RunOptions& options) {
  constexpr const char* kGroup = "Cameras";
  FrameFormat& frames = options.frames;
  const auto take_size = [&](const std::string& text) { frames.size = parse_size(text, "--stream"); };
  CLI::Option* stream =
      command
          .add_option_function<std::string>("--stream", take_size,
                                            "Run on raw frames from standard input. Outputs go to DIR/<frame>, with -o "
                                            "- to standard output. A task's results are a line of JSON for each frame")
          ->type_name("WxH")
          ->excludes("inputs", "--runs")
          ->group(kGroup);
  const auto add_distance = [&](const char* name, const char* description, std::optional<size_t>& bytes) {
    return command.add_option_function<uint32_t>(
                      name, [&](uint32_t value) { bytes = value; }, description)
        ->type_name("BYTES");
  };
  for (CLI::Option* detail : {
           add_choice<PixelFormat>(command, "--format", "The pixels (default: rgb)",
                                   {{"rgb", PixelFormat::kRgb},
                                    {"bgr", PixelFormat::kBgr},
                                    {"nv12", PixelFormat::kNv12},
                                    {"yuyv", PixelFormat::kYuyv},
                                    {"uyvy", PixelFormat::kUyvy}},
                                   frames.pixels),
           command.add_flag("--gstreamer", frames.from_gstreamer,
                            "Expect GStreamer's padding and colours, not ffmpeg's"),
           add_distance("--stride", "From one row to the next", frames.stride),
           add_distance("--chroma-offset", "From a frame's start to its second plane", frames.chroma_offset),
           add_distance("--frame-bytes", "From one frame to the next", frames.frame_bytes),
           add_choice<Colours>(command, "--colours",
                               "YUV's colours (default: bt601; GStreamer's above 576 rows, bt709)",
                               {{"bt601", Colours::kBt601},
                                {"bt709", Colours::kBt709},
                                {"bt601-full", Colours::kBt601Full},
                                {"bt709-full", Colours::kBt709Full}},
                               frames.colours),
       }) {
    detail->needs(stream)->group(kGroup);
  }
}

void complete_run(const CLI::App& command, RunOptions& options) {
  options.every_npu = command.count("--npu") == 0 && options.session.npu.npu == 0;
  options.wants_json = command.count("--json") > 0;
  const bool streams = options.streams();
  if (!streams && options.inputs.empty() && options.predict.texts.empty())
    throw CLI::RequiredError("an input, --text or --stream");
  if (options.output.empty() && (!streams || options.save_inputs)) throw CLI::RequiredError("--output");
  if (options.to_standard_output() && (!streams || options.save_inputs))
    throw CLI::ValidationError("-o - takes --stream, and leaves no room for --save-inputs");
  if (streams && options.picture && options.wants_json && (options.output.empty() || options.to_standard_output()))
    throw CLI::ValidationError("standard output takes a stream's pictures or its JSON; for both, give -o a folder");
}

}  // namespace

ImageSize parse_size(const std::string& text, std::string_view flag) {
  const char* const end = text.data() + text.size();
  ImageSize size;
  const char* rest = std::from_chars(text.data(), end, size.width).ptr;
  size.height = size.width;
  if (rest != end && (*rest == 'x' || *rest == 'X')) {
    size.height = 0;  // A number that is missing or overflows leaves it so.
    rest = std::from_chars(rest + 1, end, size.height).ptr;
  }
  if (rest != end || std::min(size.width, size.height) < 1 || std::max(size.width, size.height) > kMaxInputSide) {
    throw UsageError(
        fmt::format("{} takes WIDTHxHEIGHT, such as 1280x720, each at most {}: not '{}'", flag, kMaxInputSide, text));
  }
  return size;
}

qnn::ConfigFile read_config(const Path& path, qnn::ConfigUse use, Reporter& reporter) {
  qnn::ConfigFile config = qnn::read_config_file(path, use);
  for (const std::string& warning : config.warnings) reporter.warn(warning);
  return config;
}

CLI::Option* add_config(CLI::App& command, const std::function<void(const std::string& path)>& take) {
  return command
      .add_option_function<std::string>("--config", take, "An HTP backend-extension file, as for qnn-net-run")
      ->type_name("FILE.json");
}

void add_npu_settings(CLI::App& command, qnn::Settings& settings) {
  for (const qnn::Flag& flag : qnn::all_flags()) {
    const auto read = [&](const std::string& value) { qnn::read_flag(flag.name, value, flag.name, settings); };
    CLI::Option* option = flag.value_name == nullptr
                              ? command.add_flag_callback(flag.name, [read] { read(""); })
                              : command.add_option_function<std::string>(flag.name, read)->type_name(flag.value_name);
    option->description(flag.description)->group("NPU");
  }
}

CLI::Option* add_repeated(CLI::App& command, const char* name, const char* description,
                          const std::function<void(const std::string&)>& take) {
  return command.add_option(name)->description(description)->each(take)->expected(1)->take_all();
}

void add_threads(CLI::App& command, int& threads) {
  command.add_option("--threads", threads, "CPU threads (default: one for each core)")
      ->check(CLI::Range(1, kMaxThreads));
}

void add_entry_choice(CLI::App& command, std::optional<ImageSize>& size) {
  command
      .add_option_function<std::string>(
          "--size", [&](const std::string& text) { size = parse_size(text); }, "Which of the bundle's sizes to use")
      ->type_name("WxH");
}

void add_graph_choice(CLI::App& command, std::string& graph) {
  command.add_option("--graph", graph, "Which of a context binary's graphs to use")->type_name("NAME");
  command.get_option("bundle")->description("A bundle from `hexport compile`, or a QNN context binary");
}

void add_native_types(CLI::App& command, NativeTypes& native) {
  command.add_flag("--native-inputs,--use_native_input_files", native.inputs,
                   "Inputs have the model's own types, not float32");
  command.add_flag("--native-outputs,--use_native_output_files", native.outputs,
                   "Outputs keep the model's own types, not float32");
}

void add_texts(CLI::App& command, std::vector<std::string>& texts) {
  add_repeated(command, "--text", "A text to embed or, beside photos, to match them with; repeat it for several",
               [&](const std::string& text) { texts.push_back(text); })
      ->type_name("TEXT");
}

void add_prediction(CLI::App& command, PredictOptions& options) {
  command.add_option("--threshold", options.threshold, "The score that a box must exceed (default: 0.5; YOLO's, 0.25)")
      ->check(CLI::Range(0.0, 1.0));
  add_texts(command, options.texts);
}

void add_plugins(CLI::App& command, Extensions& extensions) {
  add_repeated(command, "--plugin", "A plug-in that computes custom operators on the CPU; repeat it for several",
               [&](const std::string& file) { extensions.plugins.emplace_back(file); })
      ->type_name("FILE.so");
}

void add_op_packages(CLI::App& command, Extensions& extensions) {
  add_repeated(command, "--op-package", "A built QNN package with custom operators for the NPU; repeat it for several",
               [&](const std::string& text) { extensions.op_packages.push_back(qnn::parse_op_package(text)); })
      ->type_name("LIB.so:Provider[:CPU|HTP]");
}

void add_bundle(CLI::App& command, SessionOptions& session) {
  command.add_option("bundle", session.bundle, "A bundle from `hexport compile`")->required();
  add_backend(command, session);
}

void add_backend(CLI::App& command, SessionOptions& session) {
  command.add_option("--backend", session.backend, "Where to run (default: where it was compiled for)")
      ->check(CLI::IsMember(std::vector<std::string>(std::begin(kBackends), std::end(kBackends))));
  add_threads(command, session.threads);
  command
      .add_option_function<std::string>(
          "--kv-update-method", [&](const std::string& name) { session.kv_update = kv_update_named(name); },
          "LLM on an NPU: how the cache grows (default: smart-mask)")
      ->check(CLI::IsMember(std::vector<std::string>(std::begin(kKvUpdateNames), std::end(kKvUpdateNames))));
}

void add_session(CLI::App& command, SessionOptions& session, Reporter& reporter) {
  add_bundle(command, session);
  add_config(command, [&](const std::string& path) {
    session.npu = read_config(path, qnn::ConfigUse::kRun, reporter).settings;
  })->group("NPU");
  add_npu_settings(command, session.npu);
  add_entry_choice(command, session.size);
  add_plugins(command, session.extensions);
  add_op_packages(command, session.extensions);
}

void declare(CLI::App& command, RunOptions& options, Reporter& reporter) {
  add_session(command, options.session, reporter);
  add_graph_choice(command, options.session.graph);
  command.add_option("inputs", options.inputs,
                     "Photos, .npy, .npz or .raw files, folders of them, or an input_list.txt; for an encoder of text, "
                     "a file of lines");
  command.add_option("-o,--output", options.output, "Outputs go to DIR/<input>/<output>.npy")->type_name("DIR");
  command.add_option("--runs", options.runs, "Then run the last input this many times more, and time those runs")
      ->check(CLI::Range(0, kMaxRuns));
  command.add_flag("--picture", options.picture, "Draw the boxes, the mask, the depth or the patch features");
  add_prediction(command, options.predict);
  command.add_flag("--save-inputs", options.save_inputs, "Also write the inputs, as preprocessed");
  add_native_types(command, options.session.native);
  add_stream(command, options);
  command.parse_complete_callback([&] { complete_run(command, options); });
}

void declare(CLI::App& command, BenchOptions& options, Reporter& reporter) {
  add_session(command, options.session, reporter);
  add_graph_choice(command, options.session.graph);
  command.add_option("--runs", options.runs, "Timed runs after the first (default: 20, or 1 on the emulator)")
      ->check(CLI::Range(1, kMaxRuns));
  command.add_flag("--layers", options.layers, "Say where the time goes, by layer and by kind of step");
}

void declare(CLI::App& command, InspectOptions& options, Reporter& /*reporter*/) {
  command.add_option("file", options.file, "The file to describe")->required();
}

}  // namespace hexport::api
