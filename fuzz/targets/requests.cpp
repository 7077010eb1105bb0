// The input is the body of a request to the server. If it has a schema or tools, a walk through their grammar that the
// input steers must end in valid JSON.

#include "api/server/completion_request.h"
#include "fuzz/targets.h"
#include "support/http/encodings.h"
#include "tasks/text/chat_families.h"
#include "tasks/text/grammar/recognizer.h"
#include "tasks/text/grammar/schema.h"

namespace hexport::fuzz {
namespace {

std::string walk_through(const Grammar& grammar, std::string_view steering) {
  constexpr size_t kMostSteps = 200;
  constexpr int32_t kLongestEnding = 2000;
  Recognizer recognizer(grammar);
  Recognizer::State state = recognizer.start();
  std::string text;
  for (const char wish : steering.substr(0, kMostSteps)) {
    if (recognizer.is_final(state)) break;
    auto byte = static_cast<uint8_t>(wish * 7 + text.size());
    while (recognizer.after(state, static_cast<char>(byte)) == Recognizer::kDead) byte += 101;
    state = recognizer.after(state, text.append(1, static_cast<char>(byte)).back());
  }
  if (recognizer.missing_bytes(state) > kLongestEnding) fail("it would take too long");
  return text + recognizer.ending(state);
}

void try_form(const api::CompletionRequest& request, std::string_view input) {
  Grammar grammar;
  const JsonRules json(grammar);
  const Manner& manner = request.manner;
  if (!manner.schema.is_null() && grammar.finish(schema_rule(json, manner.schema)) &&
      !Json::accept(walk_through(grammar, input)))
    throw std::logic_error("the grammar allows a text that is not JSON");
  if (!manner.tool_choice) return;
  const ChatTemplate chat = given_chat_template("chatml");
  const ToolUse tools(chat, manner.tools, *manner.tool_choice, manner.several_calls);
  chat.render(tools.spelt_out({request.messages, manner.tools.empty() ? nullptr : tools_of(manner.tools, "tools")}));
  if (tools.may_call() && grammar.finish(tools.calls(json))) tools.read(walk_through(grammar, input));
  for (const ChatMessage& message : request.messages) tools.read(message.fields.named("content")->text().view());
}

}  // namespace

void try_requests(std::string_view input) {
  http::without_percent_escapes(input);
  const OrderedJson body = parse_ordered_json(input, "the request");
  api::Fields fields(body);
  fields.find("model");
  const api::CompletionRequest request =
      body.contains("prompt") ? api::read_text_request(fields) : api::read_chat_request(fields, {});
  MarkWatcher watcher(request.manner.rules.stop_texts);
  for (size_t at = 0; at < input.size(); at += 5) watcher.push(input.substr(at, 5));
  for (const auto& photo : request.photos) api::bytes_of_data_url(photo.url);
  try_form(request, input);
}

}  // namespace hexport::fuzz
