#include "runtime/generation/genie/dialog.h"

#include "runtime/qnn/sdk.h"
#include "support/common/text.h"
#include "support/json/json.h"

namespace hexport {
namespace {

using Keys = std::vector<std::string>;

/// What a section's keys are to hexport.
struct Schema {
  Keys known;
  Keys harmless;  ///< Genie takes these, and in a basic dialog they do not change its tokens.

  /// For a section that says how to run the graphs, and not what they compute: any other key is harmless too, unless it
  /// looks like a slip for a known one, or like one that has strayed from another section.
  bool is_open = false;

  Schema(std::initializer_list<std::string> keys) : known(keys) {}
  Schema(Keys keys, Keys others, bool open = false)
      : known(std::move(keys)), harmless(std::move(others)), is_open(open) {}

  bool passes_over(const std::string& key) const {
    constexpr std::string_view kOfTheAnswer[] = {"rope",  "pos",  "theta",   "dim",   "token", "vocab", "mask",
                                                 "embed", "lora", "context", "sampl", "temp",  "top-"};
    const auto is_in_key = [&](std::string_view word) { return lower_case(key).find(word) != std::string::npos; };
    return std::ranges::count(harmless, key) != 0 ||
           (is_open && !likely_meant(key, known) && std::ranges::none_of(kOfTheAnswer, is_in_key));
  }
};

/// An object of the config, which errors call by its dotted path.
class DialogSection : public Settings {
 public:
  DialogSection(GenieDialog& dialog, Json object, const std::string& path, const Schema& schema)
      : Settings(std::move(object),
                 path.empty() ? dialog.config.string() : fmt::format("{}: {}", dialog.config.string(), path)),
        dialog_(dialog),
        prefix_(path.empty() ? "" : path + ".") {
    for (const auto& [key, value] : json().items()) {
      if (key == "version" || std::ranges::count(schema.known, key) != 0) continue;
      if (!schema.passes_over(key)) {
        fail("{}: unknown key '{}', which may change the answer\n  the keys that hexport knows there are {}", source(),
             key, join(schema.known));
      }
      dialog.unknown_keys.push_back(field(key));
    }
    count("version", 1, 1);
  }

  DialogSection open(const std::string& key, const Schema& schema) const {
    return {dialog_, get<Json>(key), field(key), schema};
  }

  std::vector<DialogSection> open_each(const std::string& key, const Schema& schema) const {
    std::vector<DialogSection> items;
    for (const Json& item : get<std::vector<Json>>(key))
      items.emplace_back(dialog_, item, fmt::format("{}[{}]", field(key), items.size()), schema);
    return items;
  }

  std::string field(const std::string& key) const { return prefix_ + key; }
  Claim claim(const std::string& key, int64_t most) const { return {field(key), count(key, most, 0)}; }

  [[noreturn]] void refuse(const std::string& key, std::string_view why) const {
    fail("{}: {} {}", dialog_.config.string(), field(key), why);
  }

  /// For a key that is absent or names the one kind that there is here.
  void require(const std::string& key, const std::string& kind) const {
    if (const auto given = get<std::string>(key, kind); given != kind)
      refuse(key, fmt::format("is '{}', but hexport runs only '{}'", given, kind));
  }

  float positive(const std::string& key) const {
    const auto value = get<float>(key);
    if (!(value > 0) || !std::isfinite(value)) refuse(key, "must be above 0");
    return value;
  }

  /// Genie looks from the working folder. People who move a whole folder expect files to be found beside the config.
  Path locate(const std::string& key, const Path& given) const {
    for (const Path& path : {dialog_.config.parent_path() / given, given}) {
      if (is_file(path)) return path;
    }
    refuse(key, fmt::format("names '{}', which is neither beside it nor in the working folder", given.string()));
  }

 private:
  GenieDialog& dialog_;
  std::string prefix_;
};

KvUpdate read_kv_update(const DialogSection& htp) {
  std::string name = lower_case(htp.get<std::string>("kv-update-method", "smart-mask"));
  std::ranges::replace(name, '_', '-');
  const std::optional<KvUpdate> method = kv_update_named(name);
  if (!method) htp.refuse("kv-update-method", "must be smart-mask, shift-concat or pointer-shift");
  return *method;
}

std::vector<uint32_t> read_cpu_mask(const DialogSection& htp) {
  const std::string text = lower_case(htp.get<std::string>("cpu-mask", "0"));
  const bool hexadecimal = text.starts_with("0x");
  const auto given = hexadecimal ? parse_number<uint64_t>(text.substr(2), 16) : parse_number<uint64_t>(text);
  if (!given) htp.refuse("cpu-mask", "must have a bit for each CPU, such as \"0xe0\"");
  std::vector<uint32_t> cpus;
  for (uint64_t mask = *given; mask != 0; mask &= mask - 1) cpus.push_back(std::countr_zero(mask));
  return cpus;
}

DType read_row_type(const DialogSection& embedding) {
  constexpr std::pair<std::string_view, DType> kTypes[] = {{"float32", DType::kF32}, {"native", DType::kNone},
                                                           {"ufixed8", DType::kU8},  {"ufixed16", DType::kU16},
                                                           {"sfixed8", DType::kI8},  {"sfixed16", DType::kI16}};
  const auto given = embedding.get<std::string>("datatype", "float32");
  for (const auto& [name, dtype] : kTypes) {
    if (name == given) return dtype;
  }
  embedding.refuse("datatype", "must be float32, native, ufixed8, ufixed16, sfixed8 or sfixed16");
}

GenieEmbedding read_embedding(const DialogSection& section) {
  GenieEmbedding embedding{{section.field("size"), section.count("size", INT32_MAX)}, read_row_type(section)};
  const auto type = section.get<std::string>("type", "callback");
  if (type != "lut" && type != "callback") section.refuse("type", "must be lut or callback");
  if (type == "lut") {
    embedding.table = section.locate("lut-path", section.get<std::string>("lut-path"));
  } else if (section.has("lut-path")) {
    section.refuse("lut-path", "is only for the type lut");
  }
  if (section.has("quant-param")) {
    const DialogSection encoding = section.open("quant-param", {"scale", "offset"});
    embedding.scale = encoding.positive("scale");
    embedding.offset = encoding.get<int32_t>("offset");
  }
  return embedding;
}

GenieAdapter read_genie_adapter(const DialogSection& section, size_t binaries) {
  GenieAdapter adapter{.name = section.get<std::string>("name"), .alphas = section.get<Keys>("alphas", {})};
  const auto files = section.get<Keys>("bin-sections");
  if (files.size() > binaries) section.refuse("bin-sections", "lists more files than ctx-bins does");
  if (std::ranges::all_of(files, &std::string::empty)) section.refuse("bin-sections", "names no file");
  for (const std::string& file : files)
    adapter.sections.push_back(file.empty() ? Path() : section.locate("bin-sections", file));
  adapter.sections.resize(binaries);
  return adapter;
}

class DialogReader {
 public:
  explicit DialogReader(const Path& config) : dialog_{.config = config} {}

  GenieDialog read() && {
    const Schema schema({"type", "max-num-tokens", "stop-sequence", "context", "sampler", "tokenizer", "engine",
                         "embedding", "ssd-q1", "lade", "spd"},
                        {"accumulator-size", "debug", "multistream", "eaglet", "kv-share"});
    const DialogSection dialog =
        DialogSection(dialog_, read_json(dialog_.config), "", {"dialog"}).open("dialog", schema);
    dialog.require("type", "basic");
    if (dialog.has("embedding"))
      dialog_.embedding =
          read_embedding(dialog.open("embedding", {"type", "size", "datatype", "lut-path", "quant-param"}));
    dialog_.max_tokens = dialog.count("max-num-tokens", INT64_MAX, INT64_MAX);
    note_idle(dialog, {"stop-sequence", "ssd-q1", "lade", "spd"});
    read_context(dialog.open("context", Schema({"size", "n-vocab", "bos-token", "eos-token", "eot-token", "pad-token"},
                                               {"n-embd", "draft-n-vocab", "img-token"})));
    if (dialog.has("sampler"))
      read_sampler(dialog.open("sampler", {"type", "seed", "temp", "top-k", "top-p", "greedy", "token-penalty"}));
    read_engine(dialog.open("engine", {"n-threads", "backend", "model"}));
    const DialogSection tokenizer = dialog.open("tokenizer", {"path"});
    dialog_.tokenizer = tokenizer.locate("path", tokenizer.get<std::string>("path"));
    return std::move(dialog_);
  }

 private:
  /// Zero, false and an empty list ask for nothing.
  void note_idle(const DialogSection& section, const Keys& keys) {
    for (const std::string& key : keys) {
      const auto value = section.get<Json>(key, Json());
      if (!value.empty() && value != 0 && value != false) dialog_.idle_keys.push_back(key);
    }
  }

  /// One token or a list, where a negative one is none.
  void read_tokens(const DialogSection& context, const std::string& key, std::vector<Token>& tokens) {
    if (!context.has(key)) return;
    const auto given = context.get<Json>(key);
    for (const Json& item : given.is_array() ? given : Json::array({given})) {
      const auto token = Settings(Json::object({{key, item}}), context.source()).get<Token>(key);
      if (token >= 0) tokens.push_back(token);
      if (token > dialog_.highest_token.value) dialog_.highest_token = {context.field(key), token};
    }
  }

  void read_context(const DialogSection& context) {
    dialog_.context = {context.field("size"), context.count("size", kMaxContext)};
    dialog_.vocabulary = {context.field("n-vocab"), context.count("n-vocab", INT32_MAX)};
    read_tokens(context, "bos-token", dialog_.prefix);
    read_tokens(context, "eos-token", dialog_.stop_tokens);
    read_tokens(context, "eot-token", dialog_.stop_tokens);
  }

  void read_sampler(const DialogSection& sampler) {
    sampler.require("type", "basic");
    note_idle(sampler, {"token-penalty"});
    Sampling& sampling = dialog_.sampling;
    sampling = {sampler.get("greedy", false) ? 0 : sampler.get("temp", sampling.temperature),
                sampler.get("top-k", sampling.top_k), sampler.get("top-p", sampling.top_p),
                static_cast<uint64_t>(sampler.get<int64_t>("seed", 0))};
    try {
      check_sampling(sampling);
    } catch (const UsageError& error) {
      fail("{}: {}", sampler.source(), error.what());
    }
  }

  void read_engine(const DialogSection& engine) {
    note_idle(engine, {"n-threads"});
    const DialogSection backend =
        engine.open("backend", Schema({"type", "QnnHtp", "QnnGenAiTransformer", "extensions"}, {}, /*open=*/true));
    backend.require("type", "QnnHtp");
    if (const auto file = backend.get<std::string>("extensions", ""); !file.empty())
      read_extensions(backend.locate("extensions", file));
    const DialogSection htp = backend.open(
        "QnnHtp",
        Schema({"use-mmap", "mmap-budget", "spill-fill-bufsize", "poll", "cpu-mask", "kv-dim", "kv-update-method",
                "enable-graph-switching", "allow-async-init", "data-alignment-size", "rope-theta", "pos-id-dim",
                "shared-engine", "graph-switching-lora-policy", "skip-lora-validation", "weight-shared-lora"},
               {}, /*open=*/true));
    read_htp(htp);

    const DialogSection model =
        engine.open("model", Schema({"type", "binary", "positional-encoding"}, {"draft-token-map"}, false));
    model.require("type", "binary");
    if (model.has("positional-encoding")) {
      for (const char* key : {"rope-theta", "pos-id-dim"}) {
        if (htp.has(key)) htp.refuse(key, "cannot stand beside positional-encoding\n  remove one of them");
      }
      read_encoding(model.open("positional-encoding", {"type", "rope-dim", "rope-theta", "rope-scaling"}));
    } else {
      read_plain_rope(htp, "pos-id-dim");
    }
    read_binaries(model.open("binary", {"ctx-bins", "lora"}));
    read_lora_policy(htp);
  }

  void read_extensions(const Path& path) {
    dialog_.extensions = path;
    qnn::ConfigFile config = qnn::read_config_file(path, qnn::ConfigUse::kDialog);
    dialog_.npu = config.settings;
    dialog_.warnings = std::move(config.warnings);
    dialog_.chip = config.chip;
    dialog_.arch = {"dsp_arch", config.arch.value_or(0)};
  }

  /// What the extensions have set stays.
  void read_htp(const DialogSection& htp) {
    constexpr uint64_t kMegabyte = 1 << 20;
    dialog_.maps_binaries = htp.get("use-mmap", true);
    dialog_.preferred_cpus = read_cpu_mask(htp);
    dialog_.head_size = htp.claim("kv-dim", kMaxHeadSize);
    dialog_.kv_update = read_kv_update(htp);
    qnn::Settings& npu = dialog_.npu;
    if (htp.has("poll"))
      npu.rpc_polling_us = npu.rpc_polling_us.value_or(htp.get<bool>("poll") ? qnn::kMostPollingMicroseconds : 0);
    const uint64_t spill_fill = htp.get<uint32_t>("spill-fill-bufsize", 0);
    if (npu.spill_fill_megabytes == 0) npu.spill_fill_megabytes = (spill_fill + kMegabyte - 1) / kMegabyte;

    if (qnn::kEmulated) note_idle(htp, {"poll", "spill-fill-bufsize"});
    note_idle(htp, {"mmap-budget", "enable-graph-switching", "allow-async-init", "data-alignment-size", "shared-engine",
                    "skip-lora-validation", "weight-shared-lora"});
  }

  void read_plain_rope(const DialogSection& section, const std::string& pairs_key) {
    dialog_.rope_pairs = section.claim(pairs_key, kMaxHeadSize / 2);
    if (section.has("rope-theta")) dialog_.rope.theta = section.positive("rope-theta");
  }

  void read_encoding(const DialogSection& encoding) {
    encoding.require("type", "rope");
    read_plain_rope(encoding, "rope-dim");
    if (!encoding.has("rope-scaling")) return;
    const DialogSection scaling =
        encoding.open("rope-scaling", {"rope-type", "factor", "low-freq-factor", "high-freq-factor",
                                       "original-max-position-embeddings", "short-factor", "long-factor"});
    if (scaling.get<std::string>("rope-type", "default") == "default") return note_idle(scaling, {"factor"});
    scaling.require("rope-type", "llama3");
    RopeSettings& rope = dialog_.rope;
    rope.factor = scaling.positive("factor");
    rope.low_turns = scaling.positive("low-freq-factor");
    rope.high_turns = scaling.positive("high-freq-factor");
    rope.original_context = scaling.count("original-max-position-embeddings", INT32_MAX);
    if (rope.high_turns <= rope.low_turns) scaling.refuse("high-freq-factor", "must be above low-freq-factor");
  }

  void read_binaries(const DialogSection& binary) {
    constexpr size_t kMostBinaries = 1026;  // One for each block of the deepest decoder, its embedding and its head.
    const auto names = binary.get<std::vector<std::string>>("ctx-bins");
    if (names.empty() || names.size() > kMostBinaries)
      binary.refuse("ctx-bins", fmt::format("must list from 1 to {} files", kMostBinaries));
    for (const std::string& name : names) dialog_.binaries.push_back(binary.locate("ctx-bins", name));
    if (binary.has("lora")) read_lora(binary.open("lora", {"lora-version", "alpha-tensor-name", "adapters", "groups"}));
  }

  void read_lora(const DialogSection& lora) {
    if (lora.count("lora-version", 3, 2) == 1)
      lora.refuse("lora-version", "is 1, whose adapters are folders of weights, but hexport applies only bin-sections");
    if (!lora.get<Json>("groups", Json()).empty())
      lora.refuse("groups", "has adapters share their encodings, which hexport cannot apply");
    dialog_.alpha_tensor = lora.get<std::string>("alpha-tensor-name", "");
    for (const DialogSection& section : lora.open_each("adapters", {"name", "bin-sections", "alphas"})) {
      GenieAdapter adapter = read_genie_adapter(section, dialog_.binaries.size());
      if (std::ranges::count(dialog_.adapters, adapter.name, &GenieAdapter::name) != 0)
        section.refuse("name", fmt::format("is '{}', as is that of an earlier adapter", adapter.name));
      dialog_.adapters.push_back(std::move(adapter));
    }
  }

  void read_lora_policy(const DialogSection& htp) {
    const std::string key = "graph-switching-lora-policy", policy = htp.get<std::string>(key, "eager");
    if (policy != "eager" && policy != "lazy") htp.refuse(key, "must be eager or lazy");
    dialog_.lazy_adapters = policy == "lazy";
    if (dialog_.adapters.empty()) note_idle(htp, {key});
  }

  GenieDialog dialog_;
};

}  // namespace

GenieDialog read_genie_dialog(const Path& config) { return DialogReader(config).read(); }

}  // namespace hexport
