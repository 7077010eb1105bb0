#include "compiler/bundle/bundle_writer.h"

#include "compiler/bundle/memory_plan.h"
#include "compiler/bundle/section_builder.h"
#include "core/executor/bundle_generated.h"
#include "core/executor/container.h"
#include "support/common/failure.h"

namespace hexport {
namespace {

using flatbuffers::Offset;

// The first two sections. Each context binary, and a tokenizer, has one of its own after them.
constexpr uint32_t kWeights = 0, kQuantizedWeights = 1;

// Arguments are made one statement at a time throughout: the order in which a call evaluates them is unspecified, and
// would decide the bytes.
class BundleWriter {
 public:
  void write(const BundleContents& contents, OutputFile& file) {
    builder_.Finish(bundle(contents));
    std::vector<std::byte> metadata(round_up(size_t{builder_.GetSize()}, kAlignment));
    std::copy_n(reinterpret_cast<const std::byte*>(builder_.GetBufferPointer()), builder_.GetSize(), metadata.begin());

    const Header header{.metadata_size = static_cast<uint32_t>(metadata.size()),
                        .file_size = sizeof(Header) + metadata.size() + section_bytes_,
                        .metadata_checksum = Header().checksum_of(metadata)};
    file.write(std::as_bytes(std::span(&header, 1)));
    file.write(metadata);
    for (const SectionBuilder& section : sections_) section.write_to(file);
  }

 private:
  template <class T, class Make>
  auto each(const std::vector<T>& items, const Make& make) {
    std::vector<decltype(make(items[0]))> made;
    made.reserve(items.size());
    for (const T& item : items) made.push_back(make(item));
    return builder_.CreateVector(made);
  }

  template <class T>
  auto list(Span<const T> items) {
    return builder_.CreateVector(items.data(), items.size());
  }

  Offset<flatbuffers::String> text(const std::string& value) { return builder_.CreateSharedString(value); }

  auto texts_if_any(const std::vector<std::string>& texts) {
    return texts.empty() ? 0 : builder_.CreateVectorOfStrings(texts);
  }

  Offset<stored::Bundle> bundle(const BundleContents& contents) {
    const auto entries = each(contents.entries, [&](const BundleEntry& item) { return entry(item); });
    std::vector<Offset<stored::Callee>> called;
    called.reserve(contents.custom_ops.size() + contents.callees.size());
    for (const CustomOp& op : contents.custom_ops) called.push_back(callee(op));
    for (const NpuCallee& graph : contents.callees) called.push_back(callee(graph));
    const auto callees = builder_.CreateVector(called);
    const auto decoder =
        contents.language_model ? language_model(*contents.language_model, contents.entries.size() - 1) : 0;
    const auto text_input = contents.text ? text_settings(*contents.text) : 0;
    const auto sections = each(sections_, [&](const SectionBuilder& item) { return section(item); });
    const auto labels = builder_.CreateVectorOfStrings(contents.labels);
    const std::array texts = {text(contents.target),
                              text(contents.precision),
                              text(contents.model),
                              text(contents.revision),
                              text(contents.architecture),
                              text("hexport " HEXPORT_VERSION),
                              text(name_of(contents.decoding.task)),
                              text(contents.import_options)};
    const auto needs = builder_.CreateVectorOfStrings(contents.needs);
    const bool has_answer = contents.decoding.task != Task::kTensors && !contents.language_model;
    const auto answer = has_answer ? decoding(contents.decoding) : 0;
    return stored::CreateBundle(builder_, sections, entries, callees, state_bytes_, labels, texts[0], texts[1],
                                texts[2], texts[3], texts[4], texts[5], contents.float_bytes, decoder, texts[6],
                                texts[7], needs, answer, text_input);
  }

  Offset<stored::Decoding> decoding(const Decoding& given) {
    const auto outputs = list<int32_t>(given.outputs);
    return stored::CreateDecoding(builder_, static_cast<uint8_t>(given.layout), outputs, given.classes, given.scale,
                                  given.bias);
  }

  Offset<stored::TextSettings> text_settings(const TextSettings& given) {
    const auto prompt = text(given.prompt);
    return stored::CreateTextSettings(builder_, section_of(given.tokenizer), prompt, given.lowers_case, given.padding,
                                      given.keeps_end);
  }

  Offset<stored::LanguageModel> language_model(const BundleLanguageModel& model, uint32_t last_entry) {
    const auto stages = each(model.stages, [&](const Graph& stage) { return graph(stage, {}, nullptr); });
    const RopeSettings& r = model.rope;
    const auto speeds = list<float>(r.speeds), long_speeds = list<float>(r.long_speeds);
    const auto rope = stored::CreateRope(builder_, static_cast<int32_t>(r.head_size), r.theta, r.factor, r.low_turns,
                                         r.high_turns, static_cast<int32_t>(r.original_context), speeds, long_speeds,
                                         static_cast<int32_t>(r.window), r.local_theta);
    const SamplingWishes& w = model.language.sampling;
    const auto sampling =
        stored::CreateSampling(builder_, w.temperature, w.top_k, w.top_p, w.min_p, w.repetition_penalty);
    const auto chat_template = text(model.language.chat_template);
    const auto stop_tokens = list<Token>(model.language.stop_tokens), part_ends = list<int32_t>(model.part_ends);
    const auto embedding = array(model.embedding);
    const auto room = model.room.rank > 0 ? adapter_room(model.room) : 0;
    const auto merged = model.merged_adapter.empty() ? 0 : text(model.merged_adapter);
    Offset<stored::Vision> vision;
    if (model.vision) {
      const Tiling& t = model.vision->tiling;
      vision = stored::CreateVision(builder_, last_entry, model.vision->token, t.longest_edge, t.side,
                                    static_cast<uint8_t>(t.filter), t.unsplit_edge, model.vision->takes_whole_photos);
    }
    const auto special = model.language.special_tokens ? special_tokens(*model.language.special_tokens) : 0;
    const auto tool_template = model.language.tool_template.empty() ? 0 : text(model.language.tool_template);
    const auto recipes =
        each(model.recipes, [&](const Recipe& item) { return stored::CreateRecipe(builder_, rewrites_of(item)); });
    const DecoderLimits& limits = model.limits;
    return stored::CreateLanguageModel(builder_, section_of(model.language.tokenizer), chat_template, stop_tokens,
                                       static_cast<int32_t>(limits.context), static_cast<int32_t>(limits.vocabulary),
                                       rope, model.cache_bytes, stages, part_ends, static_cast<int32_t>(limits.width),
                                       limits.lowest, limits.highest, embedding, room, merged, vision, special,
                                       tool_template, recipes, model.cache_bits, sampling);
  }

  Offset<flatbuffers::Vector<Offset<stored::SpecialToken>>> special_tokens(const SpecialTokens& tokens) {
    return each(std::vector(tokens.begin(), tokens.end()), [&](const auto& token) {
      const auto name = text(token.first);
      return stored::CreateSpecialToken(builder_, name, text(token.second));
    });
  }

  Offset<stored::AdapterRoom> adapter_room(const AdapterRoom& room) {
    const auto basis = [&](const Basis& from) {
      const std::array arrays = {array(from.channels), array(from.gain), array(from.rotation)};
      return stored::CreateBasis(builder_, arrays[0], arrays[1], arrays[2]);
    };
    const auto sites = each(room.sites, [&](const AdapterSite& site) {
      const std::array texts = {text(site.layer), text(site.name)};
      const std::array bases = {basis(site.read), basis(site.written)};
      return stored::CreateAdapterSite(builder_, texts[0], texts[1], static_cast<int32_t>(site.inputs),
                                       static_cast<int32_t>(site.outputs), bases[0], bases[1], site.limit);
    });
    return stored::CreateAdapterRoom(builder_, static_cast<int32_t>(room.rank), sites);
  }

  Offset<stored::Array> array(const Tensor& tensor) {
    if (!tensor.present()) return 0;
    return stored::CreateArray(builder_, tensor_type(tensor.type()), kWeights, sections_[kWeights].add(tensor.bytes()));
  }

  Offset<stored::TensorType> tensor_type(const Type& type) {
    return stored::CreateTensorType(builder_, static_cast<uint8_t>(type.dtype),
                                    list<int64_t>({type.shape.begin(), type.shape.end()}));
  }

  /// The section that holds just these bytes.
  uint32_t section_of(const Bytes& bytes) {
    const auto [known, added] = whole_sections_.try_emplace(bytes.data(), sections_.size());
    if (added) sections_.emplace_back().add(bytes);
    return known->second;
  }

  Offset<stored::Section> section(const SectionBuilder& section) {
    const uint64_t offset = std::exchange(section_bytes_, section_bytes_ + round_up(section.size(), kAlignment));
    return stored::CreateSection(builder_, offset, section.size(), section.checksum(), section.host_only());
  }

  Offset<stored::Entry> entry(const BundleEntry& entry) {
    const MemoryPlan plan = plan_memory(entry.program);
    const auto program = graph(entry.program, entry, &plan);
    const auto quantized = entry.quantized ? graph(*entry.quantized, entry, nullptr) : 0;
    const auto steps = entry.preprocessing ? preprocessing(*entry.preprocessing) : 0;
    const auto fallbacks = each(entry.fallbacks, [&](const Obstacle& item) {
      const std::array texts = {text(item.node), text(item.op), text(item.reason)};
      return stored::CreateFallback(builder_, texts[0], texts[1], texts[2]);
    });
    const auto rewrites = rewrites_of(entry.recipe);
    const auto precision = text(entry.precision);
    const auto formulation = builder_.CreateVectorOfStrings(entry.formulation);
    const std::array words = {texts_if_any(entry.narrowed), texts_if_any(entry.head), texts_if_any(entry.tail)};
    const auto padded_axes = entry.padded_axes.empty() ? 0 : list<uint8_t>(entry.padded_axes);
    const auto parts = entry.parts.empty() ? 0 : list<int32_t>(entry.parts);
    return stored::CreateEntry(builder_, text(entry.name), program, plan.bytes, steps, quantized, fallbacks, precision,
                               rewrites, formulation, entry.tokens, parts, entry.guards_inputs, words[0],
                               entry.shorter_context, words[1], words[2], padded_axes);
  }

  Offset<flatbuffers::Vector<Offset<stored::Rewrite>>> rewrites_of(const Recipe& recipe) {
    return each(recipe, [&](const AppliedTransform& applied) {
      const auto sites = each(std::vector(applied.sites.begin(), applied.sites.end()), [&](const auto& site) {
        return stored::CreateSite(builder_, site.first, list<float>(site.second));
      });
      return stored::CreateRewrite(builder_, text(applied.name), sites);
    });
  }

  Offset<stored::Preprocessing> preprocessing(const Preprocessing& steps) {
    const auto mean = list<float>(steps.mean), deviation = list<float>(steps.std);
    return stored::CreatePreprocessing(builder_, steps.width, steps.height, steps.resize_width, steps.resize_height,
                                       steps.shortest_edge, static_cast<uint8_t>(steps.filter), steps.resize_in_float,
                                       steps.rescale, mean, deviation, steps.crop_rounds_to_even, steps.letterbox);
  }

  /// A program comes with its plan, and a quantized graph without.
  Offset<stored::Graph> graph(const Graph& graph, const BundleEntry& entry, const MemoryPlan* plan) {
    std::vector<Offset<stored::Node>> nodes;
    nodes.reserve(graph.size());
    for (NodeId id = 0; id < graph.size(); ++id) {
      nodes.push_back(plan != nullptr ? program_node(graph[id], plan->offsets[id]) : quantized_node(graph[id]));
    }
    const auto output = [&](const GraphOutput& item) {
      const auto found = entry.grids.find(item.name);
      if (found == entry.grids.end()) return stored::CreateOutput(builder_, text(item.name), item.node);
      const stored::Grid grid(found->second.prefix, found->second.rows, found->second.columns);
      return stored::CreateOutput(builder_, text(item.name), item.node, &grid);
    };
    const auto first_witness = graph.outputs().end() - static_cast<ptrdiff_t>(entry.witnesses);
    const auto outputs = each(std::vector(graph.outputs().begin(), first_witness), output);
    const auto witnesses = entry.witnesses == 0 ? 0 : each(std::vector(first_witness, graph.outputs().end()), output);
    return stored::CreateGraph(builder_, builder_.CreateVector(nodes), outputs, witnesses);
  }

  Offset<stored::Node> program_node(const Node& from, uint64_t offset) {
    if (from.role == Node::Role::kConstant) offset = sections_[kWeights].add(from.tensor().bytes());
    if (from.role == Node::Role::kState) offset = place_state(from);
    const bool takes_codes = from.role == Node::Role::kInput && from.type.dtype == DType::kU8;
    return node(from, offset, kWeights, takes_codes ? encoding_of(from) : 0);
  }

  Offset<stored::Node> quantized_node(const Node& from) {
    const Encoding& encoding = from.encoding;
    uint64_t offset = 0;
    if (from.role == Node::Role::kConstant) {
      offset = sections_[kQuantizedWeights].add((encoding ? from.stored : from.tensor()).bytes());
    }
    return node(from, offset, kQuantizedWeights, encoding_of(from));
  }

  Offset<stored::Encoding> encoding_of(const Node& from) {
    const Encoding& encoding = from.encoding;
    if (!encoding) return 0;
    const auto scales = list<float>(encoding.scales);
    return stored::CreateEncoding(builder_, static_cast<uint8_t>(encoding.dtype), scales, encoding.zero_point,
                                  encoding.block, encoding.four_bits);
  }

  Offset<stored::Node> node(const Node& from, uint64_t offset, uint32_t section, Offset<stored::Encoding> encoding) {
    const auto name = text(from.name);
    const auto shape = list<int64_t>({from.type.shape.begin(), from.type.shape.end()});
    const auto attributes = from.op ? list(from.op.attributes()) : 0;
    const auto inputs = from.op ? list<NodeId>(from.inputs) : 0;
    const auto op = static_cast<uint16_t>(from.op ? from.op.kind().id : OpId{});
    return stored::CreateNode(builder_, static_cast<stored::Role>(from.role), name,
                              static_cast<uint8_t>(from.type.dtype), shape, op, attributes, inputs, offset, section,
                              encoding, static_cast<uint8_t>(from.port));
  }

  /// Entries share a state by its name.
  uint64_t place_state(const Node& state) {
    const auto [known, added] = states_.try_emplace(state.name, state.type, state_bytes_);
    if (added) state_bytes_ += round_up(state.type.bytes(), kAlignment);
    if (known->second.first != state.type) fail("two entries disagree about the type of {}", describe(state));
    return known->second.second;
  }

  Offset<stored::Callee> callee(const CustomOp& op) {
    const auto attributes = each(std::vector(op.attributes.begin(), op.attributes.end()),
                                 [&](const auto& item) { return attribute(item.first, item.second); });
    const auto type = [&](const Type& item) { return tensor_type(item); };
    const auto inputs = each(op.inputs, type), outputs = each(op.outputs, type);
    const std::array texts = {text(op.domain), text(op.type), text(op.node)};
    return stored::CreateCallee(
        builder_, 0, stored::CreateCustomOp(builder_, texts[0], texts[1], texts[2], attributes, inputs, outputs));
  }

  Offset<stored::Attribute> attribute(const std::string& name, const CustomOp::Attribute& value) {
    const auto integers = list<int64_t>(value.integers);
    const auto floats = list<float>(value.floats);
    const auto strings = builder_.CreateVectorOfStrings(value.strings);
    return stored::CreateAttribute(builder_, text(name), value.is_list, integers, floats, strings);
  }

  Offset<stored::Callee> callee(const NpuCallee& callee) {
    const qnn::GraphInfo& info = callee.context.graphs.at(callee.graph);
    const auto name = text(info.name), build = text(callee.context.build_id);
    const auto inputs = builder_.CreateVectorOfStrings(callee.inputs);
    const auto outputs = builder_.CreateVectorOfStrings(callee.outputs);
    const auto packages =
        builder_.CreateVectorOfStrings(std::vector(callee.op_packages.begin(), callee.op_packages.end()));
    Offset<stored::Estimate> estimate;
    if (const auto& e = callee.compiled.estimate) {
      estimate = stored::CreateEstimate(builder_, e->microseconds, e->cycles, e->spill_bytes, e->uncosted);
    }
    Offset<stored::Traffic> traffic;
    if (const auto& t = callee.compiled.traffic)
      traffic = stored::CreateTraffic(builder_, t->read_bytes, t->written_bytes, t->spill_bytes, t->fill_bytes);
    return stored::CreateCallee(
        builder_,
        stored::CreateNpuGraph(builder_, section_of(callee.compiled.binary), name, inputs, outputs,
                               callee.context.soc_model, callee.context.arch, info.vtcm_megabytes,
                               info.optimization_level, build, estimate, packages, traffic, info.spill_fill_bytes));
  }

  flatbuffers::FlatBufferBuilder builder_;
  std::vector<SectionBuilder> sections_ = {SectionBuilder(), SectionBuilder(/*host_only=*/true)};
  std::map<const std::byte*, uint32_t> whole_sections_;
  uint64_t section_bytes_ = 0;
  std::map<std::string, std::pair<Type, uint64_t>> states_;
  uint64_t state_bytes_ = 0;
};

}  // namespace

void write_bundle(const BundleContents& contents, OutputFile& file) { BundleWriter().write(contents, file); }

}  // namespace hexport
