// The input is a bundle. All of it is read, and whatever loads is run, but for what Qualcomm's library would run.

#include "api/answers/describe_bundle.h"
#include "api/device/strip.h"
#include "compiler/bundle/bundle_reader.h"
#include "core/executor/fixed_arena.h"
#include "core/kernels/kernels.h"
#include "fuzz/seal.h"
#include "fuzz/small_graph.h"
#include "fuzz/targets.h"
#include "runtime/generation/language_session.h"
#include "runtime/sessions/input_file.h"
#include "runtime/sessions/session.h"
#include "support/platform/cpu.h"

namespace hexport::fuzz {
namespace {

/// A bundle states the memory that it takes, and gets it. This tells those that are cheap enough to run.
bool is_small(const BundleFile& file) {
  constexpr size_t kMostBytes = 4 << 20;
  for (uint32_t entry = 0; entry < file.entry_count(); ++entry) {
    const Result<size_t> bytes = fixed_arena_bytes(file.bundle(), entry);
    if (bytes && *bytes > kMostBytes) return false;
    for (const stored::Node* node : *file.entry(entry).program()->nodes()) {
      if (const Result<Type> type = type_of(*node); type && type->count() > kMostElementsToRun) return false;
    }
  }
  return file->state_bytes() <= kMostBytes;
}

bool resizes_to_little(int edge) { return edge <= 256; }

Image little_photo() { return Image::black(12, 7); }

void run_entry(const BundleFile& file, uint32_t entry) {
  Session session(file, entry, 1);
  const Signature signature = file.signature(entry);
  const std::optional<Preprocessing>& steps = signature.preprocessing;
  const bool photo =
      steps && resizes_to_little(std::max({steps->resize_width, steps->resize_height, steps->shortest_edge}));
  session.run(photo ? InputFile(little_photo()).load(signature, 0) : noise_for(signature));
}

/// One that changes each layer which has room.
Adapter adapter_for(const AdapterRoom& room) {
  Adapter adapter;
  for (const AdapterSite& site : room.sites) {
    if (std::max(site.inputs, site.outputs) > kMostElementsToRun) continue;
    adapter.updates[site.layer] = {Tensor::filled({1, site.inputs}, 0.01f), Tensor::filled({1, site.outputs}, 0.01f)};
  }
  return adapter;
}

FittedAdapter fitted_adapter(const BundleFile& file) {
  const AdapterRoom room = adapter_room_of(file);
  Serial serial;
  return fit_adapter(adapter_for(room), room, serial);
}

void generate_text(const BundleFile& file) {
  LoadedModel model = load_language_model(file, {.threads = 1});
  attempt([&] { model.decoder->adapt(std::make_shared<FittedAdapter>(fitted_adapter(file)), 1); });
  Message message{"a cat"};
  if (model.sight) {
    const Tiling& tiling = model.sight->vision.tiling;
    if (resizes_to_little(std::max(tiling.longest_edge, tiling.unsplit_edge))) message.photos = {little_photo()};
  }
  const bool raw = model.language.chat_template.empty();
  Reporter silent;
  LanguageSession session(std::move(model), silent);
  session.start({.raw = raw, .most_tiles = 3});
  if (!attempt([&] { session.say(message, 2); })) session.complete({{0}, {1}}, 2);
}

void read_npu_language_model(const BundleFile& file) {
  attempt([&] { embedding_table_of(file), limits_of(file), rope_of(file); });
  attempt([&] { fitted_adapter(file); });
  for (const Graph& stage : read_stages(file)) interpret_if_small(stage, {&kernels_for(best_isa())});
}

void try_entry(const BundleFile& file, uint32_t entry, bool runs) {
  attempt([&] { read_recipe(file, entry); });
  attempt([&] { interpret_if_small(read_quantized_graph(file, entry), {&kernels_for(best_isa())}); });
  attempt([&] {
    const Graph program = read_program(file, entry);
    for (const Isa isa : {Isa::kScalar, best_isa()}) interpret_if_small(program, {&kernels_for(isa)});
  });
  if (runs) attempt([&] { run_entry(file, entry); });
}

}  // namespace

void try_bundle(std::string_view input) {
  const BundleFile file(sealed(bytes_of(input)), "model.hxp");
  attempt([&] { api::describe_bundle(file); });
  attempt([&] { BundleFile(device::strip(file), "stripped.hxp"); });
  const bool runs = !file.uses_npu() && is_small(file);
  if (!is_language_model(file)) {
    for (uint32_t entry = 0; entry < file.entry_count(); ++entry) try_entry(file, entry, runs);
  } else if (runs) {
    generate_text(file);
  } else {
    read_npu_language_model(file);
  }
}

}  // namespace hexport::fuzz
