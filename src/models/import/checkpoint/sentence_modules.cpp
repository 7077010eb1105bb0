#include "models/import/checkpoint/sentence_modules.h"

#include "core/ops/reduce.h"
#include "models/import/checkpoint/layers.h"
#include "models/import/checkpoint/text_encoder.h"
#include "models/import/families/architectures.h"
#include "support/common/collect.h"
#include "support/common/failure.h"

namespace hexport {
namespace {

/// The names of today's files, and the flags of earlier ones, in the order in which their results are joined.
constexpr std::pair<const char*, const char*> kPoolings[] = {
    {"cls", "pooling_mode_cls_token"},
    {"max", "pooling_mode_max_tokens"},
    {"mean", "pooling_mode_mean_tokens"},
    {"mean_sqrt_len_tokens", "pooling_mode_mean_sqrt_len_tokens"},
    {"weightedmean", "pooling_mode_weightedmean_tokens"},
    {"lasttoken", "pooling_mode_lasttoken"}};

Value pooled(const std::string& how, Value tokens, Value mask) {
  if (how == "cls") return reshape(slice(tokens, 1, 0, 1), {1, -1});
  if (how == "max") {
    const Value shown = reshape(mask, {1, -1, 1});  // In the place of padding stands the first token.
    const Value filled = tokens * shown + slice(tokens, 1, 0, 1) * (scalar(mask, 1) - shown);
    return reshape(add_op(Reduce{Reduce::Function::kMax, 1, 1}, {filled}), {1, -1});
  }
  const Value count = add_op(Reduce{Reduce::Function::kSum, 1, 1}, {mask});
  return weighted_sum(tokens, mask / (how == "mean" ? count : unary(Unary::Function::kSqrt, count)));
}

}  // namespace

SentenceModules::SentenceModules(Checkpoint& checkpoint) {
  const Settings own = checkpoint.settings_if_any("sentence_bert_config.json");
  const double stated = checkpoint.settings_if_any("tokenizer_config.json").get("model_max_length", 1e30);
  if (stated >= 1 && stated < INT32_MAX) most_tokens_ = static_cast<int64_t>(stated);
  if (own.has("max_seq_length")) most_tokens_ = own.count("max_seq_length", INT32_MAX);
  lowers_case_ = own.get("do_lower_case", false);
  if (const Settings general = checkpoint.settings_if_any("config_sentence_transformers.json");
      general.has("default_prompt_name"))
    prompt_ = general.section("prompts").get<std::string>(general.get<std::string>("default_prompt_name"));

  const std::optional<Path> list = checkpoint.find("modules.json");
  for (const Json& item : list ? read_json(*list) : Json::array()) {
    const Settings module(item, list->string());
    const auto type = module.get<std::string>("type"), folder = module.get<std::string>("path", "");
    if (type.ends_with(".Normalize")) {
      normalizes_ = true;
    } else if (type.ends_with(".Pooling") && folder.find("..") == folder.npos && !folder.starts_with('/')) {
      const std::optional<Path> config = checkpoint.find(folder + "/config.json");
      if (!config) fail("{} lacks {}/config.json, which says how its tokens are pooled", checkpoint.name(), folder);
      read_pooling(Settings(*config));
    } else if (!type.ends_with(".Transformer")) {
      refuse_variant(module, "of sentence-transformers' modules only Pooling and Normalize");
    }
  }
}

void SentenceModules::read_pooling(const Settings& config) {
  poolings_.clear();
  for (const auto& [name, flag] : kPoolings) {
    if (config.get(flag, false)) poolings_.emplace_back(name);
  }
  if (config.has("pooling_mode")) {
    const bool is_list = config.json()["pooling_mode"].is_array();
    poolings_ = is_list ? config.get<std::vector<std::string>>("pooling_mode")
                        : std::vector{config.get<std::string>("pooling_mode")};
  }
  const auto is_known = [](const std::string& how) {
    return how == "cls" || how == "max" || how == "mean" || how == "mean_sqrt_len_tokens";
  };
  if (poolings_.empty() || !std::ranges::all_of(poolings_, is_known) ||
      (!prompt_.empty() && !config.get("include_prompt", true)))
    refuse_variant(config, "only the first token, the maximum and the means of all tokens as poolings");
}

Value SentenceModules::embedding(Value tokens, Value mask) const {
  tokens.graph().set_scope("pooling");
  const Value joined = concat(collect(poolings_, [&](const std::string& how) { return pooled(how, tokens, mask); }), 1);
  return normalizes_ ? to_unit_length(joined) : joined;
}

}  // namespace hexport
