#include "api/server/completion_request.h"

#include "support/common/text.h"
#include "support/platform/entropy.h"

namespace hexport::api {
namespace {

constexpr int64_t kMostChoices = 128;  // As OpenAI has it.

void read_sampling(Fields& request, Manner& manner) {
  manner.wishes = {request.get<double>("temperature"), request.integer("top_k", -1, INT32_MAX),
                   request.get<double>("top_p"), request.get<double>("min_p"),
                   request.get<double>("repetition_penalty")};
  if (manner.wishes.top_k == -1) manner.wishes.top_k = 0;  // That is how vLLM's clients say "all".
  Sampling& sampling = manner.sampling;
  sampling.presence_penalty = request.get<double>("presence_penalty").value_or(0);
  sampling.frequency_penalty = request.get<double>("frequency_penalty").value_or(0);
  sampling.seed = request.get<int64_t>("seed").value_or(static_cast<int64_t>(unforeseeable_number()));
  std::optional<Fields> biases = request.object("logit_bias");
  if (!biases) return;
  for (const auto& [key, bias] : biases->json().get_ref<const Json::object_t&>()) {
    const std::optional<Token> token = parse_number<Token>(key);
    if (!token) biases->refuse(key, "is no token's id");
    sampling.biases[*token] = static_cast<float>(std::clamp(biases->need<double>(key), -1e9, 1e9));
  }
}

CompletionRequest read_shared_fields(Fields& request, const Manner& manner, int64_t max_tokens) {
  CompletionRequest result{manner};
  read_sampling(request, result.manner);
  result.manner.rules.stop_texts = request.strings("stop");
  result.max_tokens = request.integer("max_tokens", 1, INT64_MAX).value_or(max_tokens);
  result.choices = request.integer("n", 1, kMostChoices).value_or(1);
  result.streams = request.get<bool>("stream").value_or(false);
  if (std::optional<Fields> options = request.object("stream_options"))
    result.streams_usage = options->get<bool>("include_usage").value_or(false);
  for (const char* key : {"user", "safety_identifier", "prompt_cache_key", "cache_salt"})
    result.user += Json(request.get<std::string>(key).value_or("")).dump();

  std::optional<Fields> format = request.object("response_format");
  const std::string type = format ? format->need<std::string>("type") : "text";
  if (type == "json_object") result.manner.schema = {{"type", "object"}};
  if (format && type == "json_schema")
    result.manner.schema = format->need_object("json_schema").need_object("schema").json();
  if (format && type != "text" && result.manner.schema.is_null())
    format->refuse("type", "must be text, json_object or json_schema");
  if (format) format->finish();
  return result;
}

/// The text after the last photo.
std::string read_content(Fields& message, size_t index, std::vector<CompletionRequest::Photo>& photos) {
  const Json* content = message.find("content");
  if (content == nullptr || !content->is_array()) return message.get<std::string>("content").value_or("");
  std::vector<std::string> texts;
  for (Fields& part : message.objects("content")) {
    const auto type = part.need<std::string>("type");
    if (type == "image_url") {
      photos.push_back({index, join(std::exchange(texts, {}), "\n"), part.need_object(type).need<std::string>("url")});
    } else if (type == "text" || type == "refusal") {
      texts.push_back(part.need<std::string>(type));
    } else {
      part.refuse("type", "must be text or image_url");
    }
  }
  return join(texts, "\n");
}

/// Templates take a call's arguments as an object, where the protocol has their text.
Json as_transformers_takes(Fields& call) {
  Fields function = call.need_object("function");
  ToolCall made{function.need<std::string>("name"), function.need<std::string>("arguments")};
  if (made.arguments.empty()) made.arguments = "{}";
  return {{"id", call.get<std::string>("id").value_or("")},
          {"type", "function"},
          {"function", {{"name", made.name}, {"arguments", made.parsed_arguments()}}}};
}

void read_messages(Fields& request, CompletionRequest& result) {
  Json messages = Json::array();
  for (Fields& given : request.objects("messages")) {
    auto role = given.need<std::string>("role");
    if (role == "developer") role = "system";
    if (role != "system" && role != "user" && role != "assistant" && role != "tool")
      given.refuse("role", "must be system, developer, user, assistant or tool");
    if (role != "assistant" && given.find("content") == nullptr) given.refuse("content", "is missing");
    Json message = {{"role", role}, {"content", read_content(given, messages.size(), result.photos)}};
    for (const char* key : {"name", "tool_call_id", "reasoning_content"}) {
      if (const std::optional<std::string> value = given.get<std::string>(key)) message[key] = *value;
    }
    for (Fields& call : given.objects("tool_calls")) message["tool_calls"].push_back(as_transformers_takes(call));
    if (message.contains("tool_calls") || role == "tool") result.manner.tool_choice = "auto";
    messages.push_back(std::move(message));
  }
  result.messages = messages_of(messages, "'messages'");
}

void read_tools(Fields& request, Manner& manner) {
  for (Fields& tool : request.objects("tools")) {
    tool.allow_only("type", "function");
    tool.need_object("function").need<std::string>("name");
    manner.tools.push_back(tool.json());
    manner.tool_choice = "auto";
  }
  manner.several_calls = request.get<bool>("parallel_tool_calls").value_or(true);
  const Json* choice = request.find("tool_choice");
  if (choice == nullptr) return;
  if (choice->is_object())
    return void(manner.tool_choice =
                    request.need_object("tool_choice").need_object("function").need<std::string>("name"));
  const auto word = request.need<std::string>("tool_choice");
  if (word != "auto" && word != "none" && word != "required")
    request.refuse("tool_choice", "must be auto, none, required or a function");
  if (manner.tool_choice || word == "required") manner.tool_choice = word;
}

CompletionRequest::Prompt prompt_of(const Json& given, const Fields& request) {
  if (given.is_string()) return {given.get<std::string>()};
  const auto is_token = [](const Json& item) { return item.is_number_unsigned() && item.get<uint64_t>() <= INT32_MAX; };
  if (!given.is_array() || given.empty() || !std::all_of(given.begin(), given.end(), is_token))
    request.refuse("prompt", "must be a string or a list of token ids, or a list of either");
  return {.tokens = given.get<std::vector<Token>>()};
}

}  // namespace

CompletionRequest read_chat_request(Fields& request, const Manner& manner) {
  CompletionRequest result = read_shared_fields(request, manner, INT32_MAX);
  result.max_tokens = request.integer("max_completion_tokens", 1, INT64_MAX).value_or(result.max_tokens);
  Manner& own = result.manner;
  own.converses = true;
  read_messages(request, result);
  read_tools(request, own);
  const std::optional<int64_t> alternatives = request.get<int64_t>("top_logprobs");
  if (request.get<bool>("logprobs").value_or(false)) own.rules.alternatives = alternatives.value_or(0);
  if (alternatives.value_or(0) != 0 && !own.rules.alternatives) request.refuse("top_logprobs", "needs 'logprobs'");
  if (const std::optional<std::string> truncation = request.get<std::string>("truncation")) {
    if (*truncation != "auto" && *truncation != "disabled") request.refuse("truncation", "must be auto or disabled");
    own.drops_turns = *truncation == "auto";
  }
  if (const std::optional<std::string> effort = request.get<std::string>("reasoning_effort"))
    own.no_thinking = *effort == "none";
  if (std::optional<Fields> variables = request.object("chat_template_kwargs")) {
    own.no_thinking = !variables->get<bool>("enable_thinking").value_or(!own.no_thinking);
    own.variables = template_value_of(variables->json()).dict();
  }
  request.allow_only("modalities", Json::array({"text"}));
  request.finish({"store", "metadata", "service_tier", "prediction", "prompt_cache_retention", "verbosity"});
  own.check();
  return result;
}

CompletionRequest read_text_request(Fields& request) {
  CompletionRequest result = read_shared_fields(request, {.raw = true}, /*max_tokens=*/16);
  result.manner.rules.alternatives = request.get<int64_t>("logprobs");
  result.echoes = request.get<bool>("echo").value_or(false);
  if (result.echoes && result.manner.rules.alternatives) request.refuse("logprobs", "is not supported with 'echo'");
  const Json* prompt = request.find("prompt");
  if (prompt == nullptr) request.refuse("prompt", "is missing");
  if (prompt->is_array() && !prompt->empty() && !prompt->front().is_number()) {
    for (const Json& one : *prompt) result.prompts.push_back(prompt_of(one, request));
  } else {
    result.prompts.push_back(prompt_of(*prompt, request));
  }
  if (std::ssize(result.prompts) * result.choices > kMostChoices)
    request.refuse("prompt", fmt::format("times 'n' exceeds the limit of {} choices", kMostChoices));
  request.allow_only("best_of", result.choices);
  request.allow_only("suffix", "");
  request.finish();
  result.manner.check();
  return result;
}

}  // namespace hexport::api
