#include "apps/runner/command_line.h"

#include <charconv>

#include "runtime/qnn/flags.h"
#include "support/common/failure.h"

namespace hexport::cli {
namespace {

/// Leaves out each flag's range and the flags that it needs or excludes: whoever gets one wrong is told then.
struct PlainHelp : CLI::Formatter {
  std::string make_option_opts(const CLI::Option* option) const override {
    if (option->get_type_size() == 0) return "";
    std::string value = option->get_type_name();
    const size_t colon = value.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ");
    if (colon < value.size() && value[colon] == ':')
      value = value[colon + 1] == '{' ? value.substr(colon + 1) : value.substr(0, colon);
    if (!option->get_default_str().empty()) value += "=" + option->get_default_str();
    return " " + value + (option->get_required() ? " REQUIRED" : "");
  }
};

template <class Value, class Target>
CLI::Option* add_choice(CLI::App& command, const char* name, const char* description,
                        const std::map<std::string, Value>& choices, Target& target) {
  const auto take = [choices, &target](const std::string& word) { target = choices.at(word); };
  return command.add_option_function<std::string>(name, take, description)->check(CLI::IsMember(choices));
}

void add_stream(CLI::App& command, RunOptions& options) {
  constexpr const char* kGroup = "Cameras";
  FrameFormat& frames = options.frames;
  const auto take_size = [&](const std::string& text) { frames.size = parse_size(text, "--stream"); };
  CLI::Option* stream =
      command
          .add_option_function<std::string>("--stream", take_size,
                                            "Run on raw frames from standard input. Outputs go to DIR/<frame>, with -o "
                                            "- to standard output, and without -o nowhere")
          ->type_name("WxH")
          ->excludes("inputs", "--runs", "--picture")
          ->group(kGroup);
  const auto add_distance = [&](const char* name, const char* description, std::optional<size_t>& bytes) {
    return command.add_option_function<uint32_t>(
                      name, [&](uint32_t value) { bytes = value; }, description)
        ->type_name("BYTES");
  };
  for (CLI::Option* detail : {
           add_choice<PixelFormat>(command, "--format", "The pixels (default: rgb)",
                                   {{"rgb", PixelFormat::kRgb}, {"nv12", PixelFormat::kNv12}}, frames.pixels),
           command.add_flag("--gstreamer", frames.from_gstreamer,
                            "Expect GStreamer's padding and colours, not ffmpeg's"),
           add_distance("--stride", "From one row to the next", frames.stride),
           add_distance("--chroma-offset", "From a frame's start to its second plane", frames.chroma_offset),
           add_distance("--frame-bytes", "From one frame to the next", frames.frame_bytes),
           add_choice<Colours>(command, "--colours",
                               "NV12's colours (default: bt601; GStreamer's above 576 rows, bt709)",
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
  const bool streams = command.count("--stream") > 0;
  if (!streams && options.inputs.empty()) throw CLI::RequiredError("an input, or --stream,");
  if (options.output.empty() && (!streams || options.save_inputs)) throw CLI::RequiredError("--output");
  if (options.to_standard_output() && (!streams || options.save_inputs || command.count("--json") > 0)) {
    throw CLI::ValidationError("-o - takes --stream, and leaves no room for --json or --save-inputs");
  }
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

CommandLine::CommandLine(const char* program, const char* description) : app_(description, program) {
  app_.set_version_flag("--version", app_.get_name() + " " HEXPORT_VERSION);
  app_.require_subcommand(0, 1);
  app_.formatter(std::make_shared<PlainHelp>());
}

Command CommandLine::parse(int argc, const char* const* argv) {
  try {
    app_.parse(argc, argv);
  } catch (const CLI::Success& help) {
    app_.exit(help);
    return {};
  } catch (const CLI::ParseError& error) {
    const std::string name = app_.get_subcommands().empty() ? "" : app_.get_subcommands()[0]->get_name() + " ";
    throw UsageError(fmt::format("{}\n  see `{} {}--help`", error.what(), app_.get_name(), name));
  }
  if (!chosen_) throw UsageError("say what to do\n\n" + app_.help());
  return chosen_;
}

void CommandLine::add_run(Answer (*run)(const RunOptions&, Reporter&)) {
  const auto [command, options] = add(app_, "run", "Run a model on photos, arrays or a camera's frames", run);
  add_session(*command, options->session);
  add_graph_choice(*command, options->session.graph);
  command->add_option("inputs", options->inputs,
                      "Photos, .npy, .npz or .raw files, folders of them, or an input_list.txt");
  command->add_option("-o,--output", options->output, "Outputs go to DIR/<input>/<output>.npy")->type_name("DIR");
  command->add_option("--runs", options->runs, "Then run the last input this many times more, and time those runs")
      ->check(CLI::Range(0, kMaxRuns));
  command->add_flag("--picture", options->picture, "Draw the patch features beside the photo");
  command->add_flag("--save-inputs", options->save_inputs, "Also write the inputs, as preprocessed");
  add_native_types(*command, options->session.native);
  add_stream(*command, *options);
  command->parse_complete_callback([command = command, options = options] { complete_run(*command, *options); });
}

void CommandLine::add_bench() {
  const auto [command, options] = add(app_, "bench", "Time a bundle's load, first run and steady state", bench_command);
  add_session(*command, options->session);
  add_graph_choice(*command, options->session.graph);
  command->add_option("--runs", options->runs, "Timed runs after the first (default: 20, or 1 on the emulator)")
      ->check(CLI::Range(1, kMaxRuns));
}

void CommandLine::add_inspect(Answer (*inspect)(const Path&, Reporter&)) {
  const auto [command, file] = add(app_, "inspect", "Describe a bundle, a QNN context binary or an ONNX file", inspect);
  command->add_option("file", *file, "The file to describe")->required();
}

CLI::Option* CommandLine::add_repeated(CLI::App& command, const char* name, const char* description,
                                       const std::function<void(const std::string&)>& take) {
  return command.add_option(name)->description(description)->each(take)->expected(1)->take_all();
}

void CommandLine::add_threads(CLI::App& command, int& threads) {
  command.add_option("--threads", threads, "CPU threads (default: one for each core)")
      ->check(CLI::Range(1, kMaxThreads));
}

void CommandLine::add_entry_choice(CLI::App& command, std::optional<ImageSize>& size) {
  command
      .add_option_function<std::string>(
          "--size", [&](const std::string& text) { size = parse_size(text); }, "Which of the bundle's sizes to use")
      ->type_name("WxH");
}

void CommandLine::add_graph_choice(CLI::App& command, std::string& graph) {
  command.add_option("--graph", graph, "Which of a context binary's graphs to use")->type_name("NAME");
  command.get_option("bundle")->description("A bundle from `hexport compile`, or a QNN context binary");
}

void CommandLine::add_native_types(CLI::App& command, NativeTypes& native) {
  command.add_flag("--native-inputs,--use_native_input_files", native.inputs,
                   "Inputs have the model's own types, not float32");
  command.add_flag("--native-outputs,--use_native_output_files", native.outputs,
                   "Outputs keep the model's own types, not float32");
}

void CommandLine::add_plugins(CLI::App& command, Extensions& extensions) {
  add_repeated(command, "--plugin", "A plug-in that computes custom operators on the CPU; repeat it for several",
               [&](const std::string& file) { extensions.plugins.emplace_back(file); })
      ->type_name("FILE.so");
}

void CommandLine::add_op_packages(CLI::App& command, Extensions& extensions) {
  add_repeated(command, "--op-package", "A built QNN package with custom operators for the NPU; repeat it for several",
               [&](const std::string& text) { extensions.op_packages.push_back(qnn::parse_op_package(text)); })
      ->type_name("LIB.so:Provider[:CPU|HTP]");
}

void CommandLine::add_bundle(CLI::App& command, SessionOptions& session) {
  command.add_option("bundle", session.bundle, "A bundle from `hexport compile`")->required();
  command.add_option("--backend", session.backend, "Where to run (default: where it was compiled for)")
      ->check(CLI::IsMember({"auto", "cpu", "htp", "sim"}));
  add_threads(command, session.threads);
  command
      .add_option_function<std::string>(
          "--kv-update-method", [&](const std::string& name) { session.kv_update = kv_update_named(name); },
          "LLM on an NPU: how the cache grows (default: smart-mask)")
      ->check(CLI::IsMember(std::vector<std::string>(std::begin(kKvUpdateNames), std::end(kKvUpdateNames))));
}

void CommandLine::add_session(CLI::App& command, SessionOptions& session) {
  add_bundle(command, session);
  qnn::add_flags(command, session.npu);
  add_entry_choice(command, session.size);
  add_plugins(command, session.extensions);
  add_op_packages(command, session.extensions);
}

}  // namespace hexport::cli
