// The input is a folder as one JSON object, with each file under its name. A string is a file's text, and anything else
// its JSON. For a .safetensors file it is each tensor's shape, and the tensors are zeros.

#include "fuzz/scratch.h"
#include "fuzz/targets.h"
#include "models/import/decoder/import_decoder.h"
#include "models/import/families/architectures.h"
#include "runtime/generation/genie/dialog.h"
#include "support/json/integers.h"
#include "tasks/text/chat_families.h"

namespace hexport::fuzz {
namespace {

void write_weights(const Scratch& folder, const std::string& name, const Settings& shapes) {
  constexpr int64_t kMostBytes = 1 << 20;
  Json header = Json::object();
  int64_t end = 0;
  for (const auto& [key, value] : shapes.json().items()) {
    const std::vector<int32_t> shape = integers_under(shapes, key);
    int64_t bytes = sizeof(float);
    for (const int64_t extent : shape) bytes = saturating_multiply(bytes, std::abs(extent));
    if (bytes > kMostBytes - end) fail("the weights are too large to fuzz");
    header[key] = {{"dtype", "F32"}, {"shape", shape}, {"data_offsets", {end, end + bytes}}};
    end += bytes;
  }
  const std::string text = header.dump();
  const uint64_t length = text.size();
  folder.write(name, std::string(reinterpret_cast<const char*>(&length), sizeof length) + text, end);
}

bool has_path_outside(const Json& json) {
  if (json.is_string()) return may_leave_folder(json.get_ref<const std::string&>());
  return json.is_structured() && std::any_of(json.begin(), json.end(), has_path_outside);
}

void write_files(const Scratch& folder, const Settings& files) {
  for (const auto& [name, contents] : files.json().items()) {
    if (name.size() > 64 || name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-.") != name.npos ||
        name.starts_with('.')) {
      fail("that is no file's name");
    }
    if (name.ends_with(".safetensors") && contents.is_object()) {
      write_weights(folder, name, files.section(name));
    } else {
      folder.write(name, contents.is_string() ? contents.get<std::string>() : contents.dump());
    }
  }
}

void converse(const ChatTemplate& chat_template) {
  Chat chat{.messages = {chat_message("user", " Hi ", {{{{"<image>", true}}}}),
                         chat_template.remember("<think>So.</think>\n\nHello"), chat_message("user", "Bye")},
            .no_thinking = true};
  attempt([&] { chat_template.rehearse(), chat_template.ending(); });
  chat_template.render(chat);
}

void read_checkpoint(const Path& folder) {
  Reporter silent;
  attempt([&] {
    const std::optional<Model> decoder = import_decoder(folder, silent);
    if (!decoder) return;
    const RopeAngles angles(decoder->rope, 0, 1, 1);
    if (const auto chat = own_chat_template(decoder->language, decoder->name)) converse(*chat);
  });
  Checkpoint checkpoint(folder, silent);
  import_checkpoint(checkpoint, {});
}

}  // namespace

void try_configs(std::string_view input) {
  const Settings files(parse_json(input, "the input"), "the input");
  const Scratch folder;
  write_files(folder, files);
  const auto read = [&](const char* name, const auto& reader) {
    if (files.has(name)) attempt([&] { reader(folder.path() / name); });
  };
  read("config.json", [](const Path& file) { read_checkpoint(file.parent_path()); });
  read("chat.json", [](const Path& file) { converse(given_chat_template(file)); });
  read("chat.jinja", [&](const Path& file) {
    const ChatTemplate chat_template = given_chat_template(file);
    attempt([&] { converse(chat_template); });
    const auto json = [&](const char* name) { return parse_ordered_json(map_file(folder.path() / name).text(), name); };
    chat_template.render({messages_of(json("messages.json"), "messages"), tools_of(json("tools.json"), "tools")});
  });
  read("adapter_config.json", [](const Path& file) {
    Reporter silent;
    check_base_model(read_adapter(file.parent_path()), "owner/model", silent);
  });

  // These name other files. Only parsed JSON shows whether they stay in the folder.
  const auto is_text = [](const Json& contents) {
    return contents.is_string() && !contents.get<std::string>().empty();
  };
  if (has_path_outside(files.json()) || std::any_of(files.json().begin(), files.json().end(), is_text)) return;
  read("genie_config.json", read_genie_dialog);
  for (const qnn::ConfigUse use : {qnn::ConfigUse::kCompile, qnn::ConfigUse::kRun})
    read("extensions.json", [=](const Path& file) { qnn::read_config_file(file, use); });
}

}  // namespace hexport::fuzz
