#include "api/job_flags/job_flags.h"

#include <charconv>

#include "api/run_flags/run_flags.h"
#include "support/common/failure.h"
#include "support/common/text.h"
#include "tasks/vision/image_file.h"

namespace hexport::api {
namespace {

void parse_shape(const std::string& text, ImportOptions& import) {
  const size_t equals = text.rfind('=');
  const char* const end = text.data() + text.size();
  const char* rest = equals == std::string::npos ? end : text.data() + equals;
  Shape shape;
  for (int64_t extent = 0; rest != end && shape.rank() < kMaxRank && *rest == (shape.rank() == 0 ? '=' : 'x');
       extent = 0) {
    rest = std::from_chars(rest + 1, end, extent).ptr;
    shape.push_back(extent);
  }
  if (rest != end || shape.rank() == 0 || std::ranges::min(shape) < 1) {
    throw UsageError(fmt::format("--shape takes NAME=EXTENTS, such as input_ids=1x128: not '{}'", text));
  }
  const auto& [name, first] = *import.shapes.emplace(text.substr(0, equals), shape).first;
  if (first == shape) return;
  std::vector<Shape>& more = import.more_shapes[name];
  if (std::ranges::count(more, shape) == 0) more.push_back(shape);
}

/// Anything that is not evidently data may be a model: a Hugging Face id is no file at all.
bool may_name_model(const Path& path) {
  std::error_code ignored;
  if (is_directory(path, ignored)) return exists(path / "config.json", ignored);
  return !holds_arrays(path) && !has_image_extension(path) && extension_of(path) != ".md";
}

/// CLI11's own delimiter would take the next flag for the value of a list with no items.
template <class Item>
std::vector<Item> parse_list(const std::string& text, const char* flag, const char* example) {
  std::vector<Item> items;
  bool valid = true;
  for (const std::string& word : CLI::detail::split(text, ',')) {
    const std::string item = CLI::detail::trim_copy(word);
    valid = valid && (item.empty() || CLI::detail::lexical_cast(item, items.emplace_back()));
  }
  if (!valid || items.empty())
    throw UsageError(fmt::format("{} takes a list such as {}: not '{}'", flag, example, text));
  return items;
}

template <class Item>
CLI::Option* add_list(CLI::App& command, const char* name, std::vector<Item>& list, const char* description,
                      const char* example) {
  const auto take = [=, &list](const std::string& text) {
    std::ranges::move(parse_list<Item>(text, name, example), std::back_inserter(list));
  };
  return add_repeated(command, name, description, take)->type_name(example);
}

void add_onnx_inputs(CLI::App& command, ImportOptions& import) {
  add_repeated(command, "--shape",
               "ONNX: pin an input's shape, or a free dimension (seq=128); a name given again makes an entry more",
               [&](const std::string& text) { parse_shape(text, import); })
      ->type_name("NAME=1x128");
  add_list(command, "--mean", import.mean,
           "ONNX: take photos, and subtract this: a fraction of 1, or a level up to 255", "R,G,B");
  add_list(command, "--std", import.std, "ONNX: then divide by this, in the same unit", "R,G,B");
  command
      .add_option("--resize", import.resize,
                  "stretch or letterbox; for ONNX also crop, or crop:N to resize the shortest edge to N first")
      ->type_name("RULE");
}

void add_import(CLI::App& command, ImportOptions& import) {
  add_list(command, "--layers", import.layers, "Blocks, from 0, whose normed patch features become outputs",
           "2,5,8,11");
  add_list(command, "--outputs", import.outputs, "The outputs to keep; what only the others need is dropped",
           "NAME,NAME");
  command.add_option("--head", import.head, "An ONNX head whose inputs are the model's outputs, by name")
      ->type_name("FILE.onnx");
  add_onnx_inputs(command, import);
  std::map<std::string, std::optional<Task>> tasks;
  for (const Task task : {Task::kClassify, Task::kDetect, Task::kSegment, Task::kDepth, Task::kEmbed, Task::kTensors})
    tasks[name_of(task)] = task;
  add_choice(command, "--task", "What the outputs stand for, where the model does not say", tasks, import.task);
  command.add_option("--labels", import.labels, "The classes' names: one on each line, or a JSON list or id2label")
      ->type_name("FILE");
}

void add_model(CLI::App& command, ModelOptions& options) {
  command.add_option("model", options.model, "A Hugging Face id, a checkpoint's folder or an ONNX file")->required();
  add_repeated(command, "--size", "Run on whole photos at this size; repeat it for several",
               [&](const std::string& text) { options.sizes.push_back(parse_size(text)); })
      ->type_name("WxH");
  command
      .add_option("--batch", options.import.batch, "The photos or frames that one run takes, as from several cameras")
      ->type_name("N")
      ->check(CLI::Range(1, kMaxBatch));
  add_import(command, options.import);
  add_plugins(command, options.extensions);
}

/// Returns --target.
CLI::Option* add_destination(CLI::App& command, ModelOptions& options) {
  CLI::Option* target = command.add_option("--target", options.target,
                                           "cpu, or a board or chip: iq-9075, sm8750, raspberry-pi-4, cortex-m4...");
  command.add_option("--precision", options.precision,
                     "auto (default: the fastest that meets the gate). NPU: w8a16, w8a8, w16a16, fp16. CPU: int8, f32. "
                     "LLMs: w8a16, w4a16; int8, int4, f32");
  command.add_flag("--allow-cpu-fallback", options.allow_cpu_fallback, "Let the CPU run the nodes that the NPU cannot");
  add_op_packages(command, options.extensions);
  return target;
}

/// A file that names the chip makes --target needless.
void add_compile_config(CLI::App& command, CLI::Option& target, CompileOptions& options, Reporter& reporter) {
  add_config(command, [&](const std::string& path) {
    const qnn::ConfigFile config = read_config(path, qnn::ConfigUse::kCompile, reporter);
    options.vtcm_megabytes = config.vtcm_megabytes.value_or(options.vtcm_megabytes);
    options.optimization_level = config.optimization_level.value_or(options.optimization_level);
    if (target.empty() && config.target() == nullptr) return;
    if (target.empty()) options.target = config.target()->name;
    target.required(false);
    if (!config.suits(qnn::find_chip(options.target)))
      throw UsageError(fmt::format(
          "--config is for another chip than {}\n  correct its soc_model and dsp_arch, or --target", options.target));
  });
}

/// It takes every word up to the next flag, so it gives back the model if that is among them.
void add_calibration(CLI::App& command, CompileOptions& options) {
  const auto take = [&options, model = command.get_option("model")](std::vector<Path> words) {
    if (model->empty() && words.size() > 1) {
      if (const auto last = std::find_if(words.rbegin(), words.rend() - 1, may_name_model); last != words.rend() - 1) {
        options.model = *last;
        words.erase(std::next(last).base());
        model->required(false);
      }
    }
    for (const Path& word : words) options.calibration.push_back({word});
  };
  command
      .add_option_function<std::vector<Path>>(
          "--calibrate", take, "Typical inputs: photos, arrays, or folders of them; for a model of language, text")
      ->type_name("DATA");
}

CLI::Option* add_gate(CLI::App& command, std::optional<double>& min_cosine) {
  return command
      .add_option("--min-cosine", min_cosine,
                  "Fail unless each output agrees this well with the float model; 0 never fails")
      ->check(CLI::Range(0.0, 1.0));
}

void add_kl_gate(CLI::App& command, std::optional<double>& max_kl) {
  command.add_option("--max-kl", max_kl, "LLM: fail if the KL divergence from the float model is above this")
      ->check(CLI::NonNegativeNumber);
}

void add_adapter(CLI::App& command, Path& folder, float& scale, const char* description) {
  CLI::Option* adapter = command.add_option("--lora", folder, description)->type_name("DIR");
  add_adapter_scale(command, scale)->needs(adapter);
}

void add_decoder(CLI::App& command, DecoderCompileOptions& options) {
  command.add_option("--context", options.context, "LLM: the most tokens in a conversation (default: 2048)")
      ->check(CLI::Range(int64_t{16}, kMaxContext));
  add_kl_gate(command, options.max_kl);
  command
      .add_option("--cache-bits", options.cache_bits,
                  "LLM on an NPU: of keys and values (default: 8 where the model bears it)")
      ->check(CLI::IsMember({8, 16}));
  add_list(command, "--variants", options.variants,
           "LLM on an NPU: the tokens that a step may take (default: 1, 32, 128, and a context up to 512)", "1,32,128");
  add_list(command, "--contexts", options.contexts,
           "LLM on an NPU: shorter contexts to have faster graphs for (default: each half, down to 512)", "512,1024");
  command
      .add_option("--part-size", options.part_megabytes,
                  "LLM on an NPU: megabytes of weights in each context binary (default: what compiles in 8 GB)")
      ->check(CLI::Range(0, 2000))
      ->type_name("MB");
  CLI::Option* rank =
      command.add_option("--lora-rank", options.room.rank, "LLM: leave room for LoRA adapters of up to this rank")
          ->check(CLI::Range(int64_t{1}, kMaxAdapterRank));
  add_list(command, "--lora-modules", options.room.modules, "LLM: only in these projections (default: all)",
           "q_proj,v_proj")
      ->needs(rank);
  add_adapter(command, options.adapter, options.adapter_scale, "LLM: merge this PEFT adapter into the weights");
}

CLI::Option* add_device(CLI::App& command, auto& device) {
  return command.add_option("--device", device, "ssh://[user@]host[:port] or adb://[serial]")->type_name("DEVICE");
}

void add_training(CLI::App& command, FitOptions& options) {
  const auto take = [&widths = options.hidden,
                     given = std::make_shared<std::vector<int64_t>>()](const std::string& text) {
    std::ranges::move(parse_list<int64_t>(text, "--hidden", "256,64"), std::back_inserter(*given));
    widths = *given == std::vector<int64_t>{0} ? std::vector<int64_t>() : *given;
  };
  add_repeated(command, "--hidden", "The hidden layers' widths (default: 256); 0 for a linear model", take)
      ->type_name("256,64");
  std::map<std::string, Loss> losses;
  for (const Loss loss : {Loss::kAuto, Loss::kCrossEntropy, Loss::kSquaredError}) losses[name_of(loss)] = loss;
  add_choice(command, "--loss", "By default, cross-entropy for a y of integers and squared error for floats", losses,
             options.loss);
  command.add_option("--epochs", options.epochs, "Passes over the examples (default: 12, or enough for 1000 steps)");
  command.add_option("--batch-size", options.batch_size, "Examples in a step")->capture_default_str();
  command.add_option("--learning-rate", options.learning_rate, "AdamW's, at its peak")->capture_default_str();
  command.add_option("--weight-decay", options.weight_decay, "AdamW's")->capture_default_str();
  command.add_option("--validation", options.validation, "The share to hold out")->capture_default_str();
  command.add_option("--seed", options.seed, "For the first weights, the split and the order")->capture_default_str();
  add_threads(command, options.threads);
}

}  // namespace

void declare(CLI::App& command, ModelOptions& options, Reporter& /*reporter*/) {
  add_model(command, options);
  add_destination(command, options)->capture_default_str();
}

void declare(CLI::App& command, CompileOptions& options, Reporter& reporter) {
  add_model(command, options);
  add_compile_config(command, *add_destination(command, options)->required(), options, reporter);
  command.add_option("-o,--output", options.output, "The bundle to write")->required()->type_name("OUT.hxp");
  add_calibration(command, options);
  add_gate(command, options.min_cosine);
  add_decoder(command, options.decoder);
  command.add_flag("--byte-inputs", options.byte_inputs, "Have firmware take its images as 8-bit codes, to save RAM");
  command
      .add_option("--emulate", options.emulate,
                  "Inputs on which to run the whole model on Qualcomm's emulator; 0 skips its pieces too")
      ->check(CLI::Range(0, INT_MAX).description(""));
  command.add_option("--vtcm", options.vtcm_megabytes, "Megabytes of the NPU's own memory to plan for (default: all)")
      ->type_name("MB");
  command
      .add_option("--optimization-level", options.optimization_level, "How hard Qualcomm's compiler tries (default: 3)")
      ->check(CLI::Range(1, 3));
  add_threads(command, options.threads);
}

void declare(CLI::App& command, VerifyOptions& options, Reporter& reporter) {
  add_session(command, options.session, reporter);
  const auto take_data = [&](const std::vector<Path>& paths) {
    for (const Path& path : paths) options.data.push_back({path});
  };
  command
      .add_option_function<std::vector<Path>>("data", take_data,
                                              "Photos, arrays, or folders of them; best not those calibrated on")
      ->required();
  command.add_option("--against", options.against, "The model that it was compiled from")
      ->required()
      ->type_name("MODEL");
  command.add_option("--head", options.head, "The head that it was compiled with")->type_name("FILE.onnx");
  command
      .add_option("--labels", options.labels,
                  "The right answers: rows of a file and its class, COCO's JSON for boxes, or a folder of masks")
      ->type_name("PATH");
  add_texts(command, options.texts);
  command.add_option("--report", options.report, "Write the findings as one page")->type_name("FILE.html");
  add_kl_gate(command, options.max_kl);
  command.add_option("--max-tokens", options.trial.most_tokens, "LLM: the most of the text to read (default: 6144)")
      ->check(CLI::Range(4, INT_MAX));
  command.add_option("--prompt", options.trial.question, "VLM: what to ask about each photo")->capture_default_str();
  add_most_tiles(command, options.trial.most_tiles);
  add_adapter(command, options.adapter, options.adapter_scale, "LLM: the adapter that was merged, or one to attach");
  add_gate(command, options.min_cosine);
}

void declare(CLI::App& command, ExportOptions& options, Reporter& /*reporter*/) {
  command.add_option("bundle", options.bundle, "A bundle from `hexport compile`")->required();
  std::map<std::string, ExportKind> kinds;
  for (uint8_t kind = 0; const char* name : kExportKinds) kinds[name] = ExportKind{kind++};
  add_choice(command, "--as",
             "For an NPU: the bare QNN binary, quantized standard ONNX, ONNX round the binary, or an LLM for "
             "Genie. For a CPU: C for firmware",
             kinds, options.kind)
      ->required();
  command.add_option("-o,--output", options.output, "The file to write, and for C its header; for Genie, a new folder")
      ->required()
      ->type_name("PATH");
  command.add_flag("--for-emulator", options.for_emulator,
                   "Genie: do not share weights, which the emulator cannot load");
  add_entry_choice(command, options.size);
}

void declare(CLI::App& command, DoctorOptions& options, Reporter& /*reporter*/) {
  CLI::Option* device = add_device(command, options.device);
  command.add_flag("--self-test", options.self_test, "Also run a small model under each setting, on each NPU")
      ->needs(device);
  CLI::Option* report =
      command.add_option("--report", options.report, "Write what a bug report needs, as JSON with no secrets")
          ->check([](const std::string& name) { return name.empty() ? "it needs a file's name" : ""; })
          ->type_name("FILE");
  command.add_option("--explain", options.explain, "Explain one of QNN's error codes, or `all`")
      ->type_name("CODE")
      ->excludes(device, report);
}

void declare(CLI::App& command, DeployOptions& options, Reporter& reporter) {
  add_session(command, options.session, reporter);
  add_graph_choice(command, options.session.graph);
  add_native_types(command, options.session.native);
  add_device(command, options.device)->required();
  command.add_option("inputs", options.inputs, "As for run");
  add_prediction(command, options.predict);
  add_generation(*command.add_option_group("Language models"), options.generation);
  command.add_option("-o,--output", options.output, "For the outputs, laid out as by run, and timing.log")
      ->required()
      ->type_name("DIR");
  command.add_option("--runs", options.runs, "Timed runs (default: 100 on an NPU, 20 on a CPU, none on the emulator)")
      ->check(CLI::Range(1, kMaxRuns));
  command.get_option("--backend")->description("What this host runs to compare with (default: the emulator, if quick)");
  command.add_flag_callback(
      "--no-compare", [&compare = options.compare] { compare = false; }, "Run nothing on this host");
  add_gate(command, options.min_cosine)->description("Fail unless each output agrees this well with the host's");
}

void declare(CLI::App& command, FitRequest& request, Reporter& /*reporter*/) {
  command
      .add_option("data", request.data.path,
                  "An .npz of x and y, or a .csv; or a folder with a folder of photos for each class")
      ->required();
  command.add_option("-o,--output", request.output, "The network to write")->required()->type_name("NET.onnx");
  add_training(command, request.options);
  add_list(command, "--labels", request.options.labels, "Names for the classes in y or the masks, from 0", "NAME,NAME");
  command
      .add_option("--predict", request.predicted,
                  "The column of a .csv to predict (default: label, class or target; or the last)")
      ->type_name("COLUMN");

  CLI::App& photos = *command.add_option_group("Photos");
  CLI::Option* backbone =
      photos.add_option("--backbone", request.backbone, "The model whose features to learn from")->type_name("MODEL");
  photos.add_option("--feature", request.feature, "That output of it (default: pooler_output, or else its first)")
      ->type_name("NAME");
  const auto take_masks = [&request, hidden = command.get_option("--hidden")](const Path& folder) {
    request.masks = folder;
    if (hidden->empty()) request.options.hidden.clear();
  };
  photos
      .add_option_function<Path>("--masks", take_masks,
                                 "Learn masks: a PNG of class indices for each photo, of its name")
      ->type_name("DIR");
  const auto take_size = [&size = request.import.size](const std::string& text) { size = parse_size(text); };
  photos.add_option_function<std::string>("--size", take_size, "Run it on whole photos at this size")->type_name("WxH");
  add_onnx_inputs(photos, request.import);
  for (const char* name : {"--feature", "--masks", "--size", "--shape", "--mean", "--std", "--resize"})
    photos.get_option(name)->needs(backbone);
}

void declare(CLI::App& command, OpPackageOptions& options, Reporter& /*reporter*/) {
  add_model(command, options);
  command.add_option("-o,--output", options.output, "The folder to write: new, or empty")->required()->type_name("DIR");
}

void declare(CLI::App& command, InstallOptions& options, Reporter& /*reporter*/) {
  command.add_option("--from", options.wheels, "An onnxruntime-qnn wheel to use instead of `pip download`")
      ->type_name("WHEEL");
}

void set_by_name(const NamedOptions& named, const std::function<void(CLI::App&)>& declare_options) {
  struct : CLI::App {
    using App::_process_callbacks, App::_process_requirements;
  } command;
  command.set_help_flag();
  declare_options(command);
  if (CLI::Option* data = command.get_option_no_throw("data")) data->required(false);
  try {
    for (const auto& [name, values] : named) command.get_option(name)->add_result(values);
    command._process_callbacks();
    command._process_requirements();
  } catch (const CLI::Error& error) {
    throw UsageError(error.what());
  }
}

}  // namespace hexport::api
