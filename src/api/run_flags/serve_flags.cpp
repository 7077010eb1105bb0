#include "api/run_flags/run_flags.h"

namespace hexport::api {

void declare(CLI::App& command, ServeOptions& options, Reporter& reporter) {
  const auto add_each = [&](const char* name, const char* value, const char* description,
                            std::vector<std::string>& list) {
    add_repeated(command, name, description, [&list](const std::string& item) {
      list.push_back(item);
    })->type_name(value);
  };
  const auto add_number = [&](const char* name, int& number, const char* description, int least, int most) {
    command.add_option(name, number, description)
        ->capture_default_str()
        ->check(CLI::Range(least, most).description(""));
  };
  Access& access = options.access;
  command.add_option("bundles", options.bundles, "Each is a model, under its file's name without .hxp")->required();
  add_number("--port", options.port, "The TCP port; with 0, any that is free", 0, UINT16_MAX);
  command.add_option("--host", access.host, "The address to listen on. Any but the loopback needs an API key")
      ->capture_default_str();
  command.add_option("--api-key-file", access.key_file, "The keys that clients must give, one on each line")
      ->type_name("FILE");
  add_each("--api-key", "KEY", "Another key, which other users of this machine can see", access.keys);
  add_each("--allow-host", "NAME", "A name by which clients may call the server", access.names);
  add_each("--allow-origin", "URL", "A site whose pages may call the server", access.origins);
  add_number("--queue", options.queue, "How many requests may wait for their turn", 0, 250);
  add_number("--timeout", options.timeout, "The most seconds for a request, with its wait", 1, 86'400);
  add_each("--lora", "[NAME=]DIR", "A PEFT adapter's folder, to be a model of that name", options.adapters);
  command.add_option("--chat-template", options.manner.chat_template,
                     "A family's name, a .jinja file, or a JSON file of affixes");
  command.add_flag("--drop-turns", options.manner.drops_turns, "Leave out the oldest turns of a chat that is too long");
  command.add_flag("--no-thinking", options.manner.no_thinking, "Have a model that thinks first answer at once");
  add_most_tiles(command, options.manner.most_tiles);
  add_backend(command, options.session);
  add_config(command, [&](const std::string& path) {
    options.session.npu = read_config(path, qnn::ConfigUse::kRun, reporter).settings;
  })->group("NPU");
  add_npu_settings(command, options.session.npu);
  add_plugins(command, options.session.extensions);
  add_op_packages(command, options.session.extensions);
  command.get_option("--json")->each([&](const std::string&) { options.json = true; });
}

}  // namespace hexport::api
