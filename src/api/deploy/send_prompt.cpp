#include <fmt/format.h>

#include "api/deploy/deploy.h"
#include "api/deploy/remote_model.h"
#include "api/device/strip.h"
#include "compiler/bundle/bundle_reader.h"
#include "compiler/simulator/host_model.h"
#include "support/common/failure.h"
#include "support/common/text.h"
#include "support/platform/own_files.h"
#include "tasks/text/chat_families.h"

namespace hexport::api {
namespace {

/// Seconds on the simulator. Two right NPUs round differently, so longer replies would part ways in any case.
constexpr int64_t kSimulatedTokens = 16;

std::vector<std::string> reply_flags(const Manner& manner) {
  std::vector<std::string> flags;
  const auto add = [&](const char* flag, const auto& value) {
    flags.insert(flags.end(), {flag, fmt::format("{}", value)});
  };
  const auto add_given = [&](const char* flag, const auto& value) {
    if (value) add(flag, *value);
  };
  add_given("--temperature", manner.wishes.temperature);
  add_given("--top-k", manner.wishes.top_k);
  add_given("--top-p", manner.wishes.top_p);
  add_given("--min-p", manner.wishes.min_p);
  add_given("--repetition-penalty", manner.wishes.repetition_penalty);
  add("--presence-penalty", manner.sampling.presence_penalty);
  add("--frequency-penalty", manner.sampling.frequency_penalty);
  add("--seed", manner.sampling.seed);
  add_given("--logprobs", manner.rules.alternatives);
  add_given("--tool-choice", manner.tool_choice);
  for (const std::string& text : manner.rules.stop_texts) add("--stop", text);
  if (!manner.sampling.guesses) flags.emplace_back("--no-guess");
  if (manner.drops_turns) flags.emplace_back("--drop-turns");
  return flags;
}

/// The runner's flags for the options, after sending the files that they name.
std::vector<std::string> send_request(device::Workspace& workspace, const BundleFile& bundle,
                                      const GenerateOptions& options) {
  std::vector<std::string> flags = qnn::to_flags(options.session.npu);
  const auto add = [&](const char* flag, const auto& value) {
    flags.insert(flags.end(), {flag, fmt::format("{}", value)});
  };
  const auto add_file = [&](const char* flag, const std::string& name, const Path& file) {
    workspace.put({{name, map_file(file)}});
    add(flag, name);
  };
  for (const std::string& text : options.prompts.texts) add("--prompt", text);
  if (!options.prompts.file.empty()) add_file("--prompt-file", "prompt.txt", options.prompts.file);
  if (!options.tokens.empty()) add("--tokens", fmt::to_string(fmt::join(options.tokens, ",")));
  if (options.manner.raw) flags.emplace_back("--raw");
  if (options.manner.no_thinking) flags.emplace_back("--no-thinking");
  if (options.manner.system) add("--system", *options.manner.system);
  if (is_chat_family(options.manner.chat_template)) {
    add("--chat-template", options.manner.chat_template);
  } else if (!options.manner.chat_template.empty()) {
    const Path file = options.manner.chat_template;
    add_file("--chat-template", extension_of(file) == ".jinja" ? "template.jinja" : "template.json", file);
  }
  if (!options.messages.empty()) add_file("--messages", "messages.json", options.messages);
  if (!options.tools.empty()) add_file("--tools", "tools.json", options.tools);
  if (!options.schema.empty()) add_file("--schema", "schema.json", options.schema);
  for (size_t index = 0; const Path& photo : options.photos)
    add_file("--image", fmt::format("photo{}", index++), photo);
  if (options.manner.most_tiles != 0) add("--max-tiles", options.manner.most_tiles);
  if (!options.embeddings.path.empty()) {
    const int64_t width = limits_of(bundle).embedding_width();
    workspace.put({{"embeddings", options.embeddings.read(width).to(DType::kF32).bytes()}});
    add("--embeddings", "embeddings");
  }
  if (!options.adapters.names.empty()) {
    const Path folder = options.adapters.names.front();
    read_adapter(folder);
    for (const std::string name : {"adapter_config.json", "adapter_model.safetensors"})
      workspace.put({{"adapter/" + name, map_file(folder / name)}});
    add("--lora", "adapter");
    add("--lora-scale", options.adapters.scale);
  }
  add("--max-tokens", options.max_tokens);
  std::ranges::move(reply_flags(options.manner), std::back_inserter(flags));
  if (options.session.threads != 0) add("--threads", options.session.threads);
  if (const auto method = options.session.kv_update)
    add("--kv-update-method", kKvUpdateNames[static_cast<size_t>(*method)]);
  return flags;
}

/// An x86-64 device has only Qualcomm's emulator, which cannot load shared weights.
BundleFile for_emulator(const BundleFile& file, Reporter& reporter) {
  const std::vector<uint32_t> stepping = stepping_entries(file);
  std::vector<uint32_t> others;
  std::ranges::set_difference(variants_of(file), stepping, std::back_inserter(others));
  const std::vector<Graph> stages = read_stages(file);
  const htp::ContextPlan plan = unshared_plan(file, stepping);
  std::vector<Bytes> binaries(plan.part_ends.size());
  for (size_t part = 0; Bytes & binary : binaries) binary = compile_again(stages, plan, part++, reporter);
  return {device::strip(file, binaries, others), file.name()};
}

Json generate_on_device(const BundleFile& file, const GenerateOptions& options, device::Device& device,
                        Reporter& reporter) {
  const bool emulates = file.uses_npu() && device.system() == device::System::kX86Linux;
  const RemoteModel model(device, emulates ? for_emulator(file, reporter) : file, options.session, {});
  std::vector<std::string> arguments = send_request(device.workspace(), file, options);
  arguments.insert(arguments.begin(), {"generate", model.path()});
  Json answer = device.ask(arguments);
  answer["device"] = device.name();
  return answer;
}

/// Any text could be a reply, so only its signature tells an earlier one from a file of the user's.
void claim_reply(const Path& path, const GenerateOptions& options) {
  refuse_to_overwrite(path, {options.prompts.file});
  refuse_to_replace(path, "a reply that hexport wrote",
                    [&](const Bytes&) { return signature_on(path) != Signed::kNo; });
}

/// Has this host continue the device's first prompt. Every CPU gives the same bits, so there a difference is a fault.
HostComparison compare_first_reply(const BundleFile& file, GenerateOptions options, const Json& run,
                                   Reporter& reporter) {
  auto tokens = run.at("turns").at(0).at("tokens").get<std::vector<Token>>();
  options.session.npu = {};  // They are the board's.
  if (file.uses_npu()) {
    if (options.session.backend == "auto") options.session.backend = "sim";
    tokens.resize(std::min(std::ssize(tokens), kSimulatedTokens));
  }
  options.prompts.texts.resize(std::min<size_t>(options.prompts.texts.size(), 1));
  if (file.uses_npu()) options.max_tokens = std::ssize(tokens);
  options.json = true;
  Reporter quiet;
  const Json host = generate([&] { return load_on_host(options.session, reporter); }, options, quiet).json;
  const int64_t same = std::ranges::mismatch(tokens, host.at("tokens").get<std::vector<Token>>()).in1 - tokens.begin();
  return {{host.at("backend")},
          TokenDifference{same, std::ssize(tokens)},
          0,
          same == std::ssize(tokens) || file.uses_npu()};
}

}  // namespace

DeployReport send_prompt(const DeployOptions& options, Reporter& reporter) {
  GenerateOptions generation = options.generation;
  generation.session = options.session;
  if (generation.prompts.chat) throw UsageError("deploy takes no --chat\n  repeat --prompt for several turns");
  if (options.runs || options.min_cosine)
    throw UsageError("--runs and --min-cosine are not for a language model, which is run once and compared by tokens");
  const device::Address address = device::parse_address(options.device);
  const BundleFile file = open_language_model(options.session);
  generation.manner.check();
  const Path reply = options.output / "reply.txt";
  claim_reply(reply, generation);
  make_folder(options.output);

  device::Device device(address, reporter);
  DeployReport report{file, options.device, generate_on_device(file, generation, device, reporter), 0, {}, reply};
  write_file(reply, bytes_of(replies_in(report.run)));
  sign_file(reply);
  if (options.compare) report.comparison = compare_first_reply(file, generation, report.run, reporter);
  return report;
}

}  // namespace hexport::api
