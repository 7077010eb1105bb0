// What docs/internals/format.md promises of a bundle's numbers, and of damage to it.

#include <fstream>
#include <set>

#include "common/expect_failure.h"
#include "common/tensors.h"
#include "compiler/bundle/bundle_reader.h"
#include "compiler/bundle/bundle_writer.h"
#include "compiler/ir/build.h"
#include "compiler/ir/interpreter.h"
#include "compiler/targets/cpu/lower.h"
#include "core/executor/container.h"
#include "core/steps/step_list.h"
#include "runtime/generation/open_decoder.h"
#include "runtime/sessions/input_file.h"
#include "runtime/sessions/session.h"

namespace hexport {
namespace {

/// A line for the op, and one for each of its attributes with its place and with the names of its values in order.
template <class Op>
void list_numbers(std::vector<std::string>& lines) {
  const std::string op = fmt::format("{} {}", static_cast<int>(Op::kId), Op::kName);
  lines.push_back(op);
  auto visit = [&, place = 0]<class T>(const char* name, const T&) mutable {
    std::string& line = lines.emplace_back(fmt::format("{} {} {}", op, place++, name));
    if constexpr (std::is_enum_v<T>) {
      for (int value = 0; value < static_cast<int>(T::kCount); ++value) line += fmt::format(" {}", name_of(T(value)));
    }
  };
  Op().fields(visit);
}

TEST(Format, NumbersKeepTheirMeaning) {
  std::vector<std::string> lines;
#define HEXPORT_LIST_NUMBERS(Op, ...) list_numbers<Op>(lines);
  HEXPORT_FOR_EACH_STEP(HEXPORT_LIST_NUMBERS)
#undef HEXPORT_LIST_NUMBERS
  for (std::string& line : lines) line += ' ';

  std::ifstream frozen(FORMAT_V1 "ops.txt");
  ASSERT_TRUE(frozen);
  for (std::string line; std::getline(frozen, line);) {
    EXPECT_TRUE(std::ranges::any_of(lines, [&](const std::string& now) { return now.starts_with(line + ' '); }))
        << line;
  }
}

TEST(Format, EachOpIsInAStoredBundle) {
  std::set<uint16_t> used;
  const auto note_ops = [&](const auto* graph) {
    if (graph == nullptr) return;
    for (const stored::Node* node : *graph->nodes()) {
      if (node->role() == stored::Role::Op) used.insert(node->op());
    }
  };
  for (const Path& path : std::filesystem::directory_iterator(FORMAT_V1)) {
    if (path.extension() != ".hxp") continue;
    const BundleFile file(map_file(path), path.string());
    for (const stored::Entry* entry : *file->entries()) {
      note_ops(entry->program());
      note_ops(entry->quantized());
    }
  }
  std::ifstream frozen(FORMAT_V1 "ops.txt");
  std::string rest;
  for (uint16_t op = 0; frozen >> op && std::getline(frozen, rest);) EXPECT_TRUE(used.contains(op)) << op << rest;
  EXPECT_TRUE(frozen.eof());
}

/// An int8 classifier of photos, at two sizes.
BundleContents for_photos() {
  BundleContents contents{.labels = {"cat", "dog"}};
  for (const int side : {2, 4}) {
    Graph graph;
    const Value x = reshape(graph.add_input("x", {DType::kF32, {1, 3, side, side}}), {-1, 12});
    graph.add_output("y", add_op(Softmax{}, {linear(x, graph.add_constant(Noise()({2, 12})))}));
    contents.entries.push_back({std::to_string(side), cpu::lower(graph, cpu::Precision::kInt8).pruned(), std::nullopt,
                                Preprocessing{side, side}});
  }
  return contents;
}

/// With a quantized graph in the host's section, and some bytes for a context.
BundleContents for_an_npu() {
  Graph program, quantized;
  const Type type{DType::kF32, {1, 3}};
  program.add_output("y", add_op(Part{0, type}, {add_op(Call{0, 64}, {program.add_input("x", type)})}));
  const Value weights =
      quantized.add_constant(Tensor::of<int8_t>({3, 3}, {1, 2, 3, 4, 5, 6, 7, 8, 9}), {DType::kI8, {2}});
  quantized.add_output("y", linear(quantized.add_input("x", type), weights));
  NpuCallee callee{.inputs = {"x"}, .outputs = {"y"}};
  callee.compiled.binary = Bytes::copy_of(bytes_of("a context binary"));
  callee.context.graphs.resize(1);
  return {.entries = {{"main", program, quantized}}, .callees = {callee}};
}

/// Five tokens, each of which attends to those so far.
BundleContents for_text() {
  const Type rows{DType::kF32, {1, 4, 6}}, angles{DType::kF32, {4, 6}};
  const Tensor table = Noise()({5, 6});
  Graph body, head, lookup;
  const Value x = body.add_input("x", rows), cos = body.add_input("cos", angles), sin = body.add_input("sin", angles);
  const Value past = body.add_input("past", {DType::kI32, {}}), turned = add_op(Rope{}, {x, cos, sin});
  const Value cache = add_op(Store{}, {body.add_state("cache", rows), turned, past});
  body.add_output("y", add_op(Attention{}, {turned, cache, cache, {}, past}));
  head.add_output("logits", linear(head.add_input("x", rows), head.add_constant(table)));
  lookup.add_output("x",
                    add_op(Gather{}, {lookup.add_constant(table), lookup.add_input("ids", {DType::kI32, {1, 4}})}));
  return {.entries = {{"body", body}, {"head", head}, {"lookup", lookup}},
          .language_model = BundleLanguageModel{{Bytes::copy_of(bytes_of("a tokenizer"))}, {4, 5, 6}, {6}}};
}

/// In memory that may be written to.
Bytes writable_bundle(const BundleContents& contents) {
  const TemporaryFolder folder;
  OutputFile file(folder.path() / "bundle");
  write_bundle(contents, file);
  return Bytes::copy_of(file.contents().span());
}

BundleFile file_of(const BundleContents& contents) { return {writable_bundle(contents), "m.hxp"}; }

/// What it computes, and the bytes that it would give to an NPU.
std::string answer_of(const BundleFile& file) {
  std::string answer;
  const auto add = [&](const std::vector<Tensor>& outputs) {
    for (const Tensor& output : outputs) answer += output.bytes().text();
  };
  if (is_language_model(file)) {
    add({open_decoder(file, {.threads = 1})->feed(Sequence{{3}, {1}})});
    return answer.append(language_of(file).tokenizer.text());
  }
  for (uint32_t entry = 0; entry < file.entry_count(); ++entry) {
    const std::vector<Tensor> inputs = noise_for(file.signature(entry));
    add(file.uses_npu() ? interpret(read_quantized_graph(file, entry), inputs) : Session(file, entry, 1).run(inputs));
    for (const auto& [callee, graph] : file.npu_graphs(entry))
      answer += file.share(unwrap(file.bundle().section(graph->section()), file.name())).text();
  }
  return answer;
}

/// None if it is refused.
std::optional<std::string> answer_if_loaded(const Bytes& bytes) {
  if (!Bundle::open(bytes.span())) return std::nullopt;
  try {
    return answer_of({bytes, "damaged.hxp"});
  } catch (const Failure& failure) {
    EXPECT_THAT(failure.what(), testing::HasSubstr("is damaged"));
    return std::nullopt;
  }
}

/// The header is checked field by field, so each of its bytes takes every other value. Each other byte has each bit
/// flipped.
void damage_every_byte(const Bytes& bytes) {
  const std::optional<std::string> expected = answer_if_loaded(bytes);
  ASSERT_TRUE(expected && !expected->empty());
  auto* const data = const_cast<std::byte*>(bytes.data());
  const auto is_refused = [&](size_t at, int bits) {
    data[at] ^= std::byte(bits);
    const std::optional<std::string> answer = answer_if_loaded(bytes);
    data[at] ^= std::byte(bits);
    EXPECT_TRUE(!answer || answer == expected) << "byte " << at;
    return !answer;
  };
  size_t unnoticed = 0;
  for (size_t at = 0; at < bytes.size(); ++at) {
    for (int bits = 1; bits <= UINT8_MAX; bits += at < sizeof(Header) ? 1 : bits) unnoticed += !is_refused(at, bits);
    EXPECT_FALSE(Bundle::open(bytes.span().first(at))) << "cut to " << at;
  }

  size_t padding = 0;
  const BundleFile file(bytes, "whole.hxp");
  for (const stored::Section* section : *file->sections())
    padding += round_up(section->size(), kAlignment) - section->size();
  EXPECT_EQ(unnoticed, 8 * padding);
}

TEST(Format, NoDamagedByteChangesTheAnswer) {
  for (const auto make : {for_photos, for_an_npu, for_text}) damage_every_byte(writable_bundle(make()));
}

TEST(Format, RefusesAFeatureThatItDoesNotKnow) {
  BundleContents contents = for_photos();
  contents.needs = {"telepathy"};
  EXPECT_FAILURE(file_of(contents), "it needs a feature of a newer hexport");
}

/// Adds to a field of a node of the first entry, and mends the checksum.
template <class T>
BundleFile with_field_raised(const BundleContents& contents, uint32_t node, flatbuffers::voffset_t field, T by) {
  const BundleFile file = file_of(contents);
  const auto* table = reinterpret_cast<const flatbuffers::Table*>(file.entry(0).program()->nodes()->Get(node));
  *reinterpret_cast<T*>(const_cast<uint8_t*>(table->GetAddressOf(field))) += by;
  auto& header = *reinterpret_cast<Header*>(const_cast<std::byte*>(file.bytes().data()));
  header.metadata_checksum = header.checksum_of(file.bytes().span().subspan(sizeof header, header.metadata_size));
  return {file.bytes(), file.name()};
}

// A vector that starts four bytes later takes its first word, which is 1 in these, for its length.
TEST(Format, RefusesWordsThatAreNotAligned) {
  Graph graph;
  graph.add_output("y", unary(Unary::Function::kGelu, graph.add_input("x", {DType::kF32, {1, 3}})));
  const BundleContents contents{.entries = {{"main", graph}}};
  EXPECT_FAILURE(with_field_raised(contents, 1, stored::Node::VT_ATTRIBUTES, 4), "its metadata is malformed");
  EXPECT_FAILURE(with_field_raised(contents, 0, stored::Node::VT_SHAPE, 4).signature(0), "a shape is not aligned");
}

TEST(Format, RefusesAnUnknownRole) {
  const BundleFile file = with_field_raised<uint8_t>(for_photos(), 0, stored::Node::VT_ROLE, 8);
  EXPECT_FAILURE(Session(file, 0, 1), "its program is malformed");
}

TEST(Format, RefusesPartsThatDoNotFitEachOther) {
  BundleContents photos = for_photos(), text = for_text();
  text.entries.push_back(photos.entries[0]);
  text.language_model->vision = Vision{{.side = 4096}};
  EXPECT_FAILURE(sight_of(file_of(text)), "its tiles do not fit its encoder");
  text.language_model->limits.vocabulary = INT32_MAX;
  EXPECT_FAILURE(open_decoder(file_of(text), {.threads = 1}), "its head does not fit its vocabulary");
  photos.entries[0].preprocessing = Preprocessing{kMaxInputSide, kMaxInputSide};
  EXPECT_FAILURE(file_of(photos).signature(0), "its preprocessing does not fit its input");
}

TEST(Format, RefusesWorkThatNoTensorBounds) {
  constexpr int64_t kMany = 1 << 30;
  Graph graph;
  const Value queries = graph.add_input("q", {DType::kF32, {1, 1, kMany}});
  const Value keys = graph.add_input("k", {DType::kF32, {1, kMany, 1}});
  graph.add_output("y", add_op(Int8Attention{{kMany}}, {queries, keys, keys}));
  EXPECT_FAILURE(Session(file_of({.entries = {{"main", graph}}}), 0, 1), "more memory than this machine can address");

  const Value empty = graph.add_input("x", {DType::kF32, {1, 1 << 16, 1 << 16, 0}});
  EXPECT_FAILURE(add_op(Conv{}, {empty, empty}), "the input must have a channel");
}

}  // namespace
}  // namespace hexport
