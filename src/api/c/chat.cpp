#include "api/c/bound_chat.h"
#include "api/c/boundary.h"

using namespace hexport;
using namespace hexport::capi;

struct HexportChat {
  BoundChat bound;
};

HexportStatus hexport_chat_load(const char* path, const HexportLoadOptions* options, HexportChat** chat) {
  return create(chat, "chat", [&] { return BoundChat(BundleFile(required(path, "path")), LoadOptions(options)); });
}

HexportStatus hexport_chat_load_memory(const void* data, size_t bytes, const HexportLoadOptions* options,
                                       HexportChat** chat) {
  return create(chat, "chat", [&] { return BoundChat(bundle_in_memory(data, bytes), LoadOptions(options)); });
}

void hexport_chat_free(HexportChat* chat) { delete chat; }

HexportStatus hexport_chat_info(const HexportChat* chat, const HexportChatInfo** info) {
  return guarded([&] { *required(info, "info") = &required(chat, "chat")->bound.info(); });
}

HexportStatus hexport_chat_start(HexportChat* chat, const HexportChatOptions* options) {
  return guarded([&] {
    BoundChat& bound = required(chat, "chat")->bound;
    bound.start(read_sized(options != nullptr ? options : bound.info().defaults, "options"));
  });
}

HexportStatus hexport_chat_generate(HexportChat* chat, const HexportMessage* message, const HexportReply** reply) {
  return guarded([&] {
    const HexportMessage given = read_sized(required(message, "message"), "message");
    const HexportReply& written = required(chat, "chat")->bound.generate(given);
    if (reply != nullptr) *reply = &written;
  });
}

HexportStatus hexport_chat_attach_lora(HexportChat* chat, const char* name, const char* folder, const char** warning) {
  return guarded([&] {
    const char* doubt = required(chat, "chat")->bound.attach_lora(required(name, "name"), required(folder, "folder"));
    if (warning != nullptr) *warning = doubt;
  });
}

HexportStatus hexport_chat_use_lora(HexportChat* chat, const char* name, float scale) {
  return guarded([&] { required(chat, "chat")->bound.use_lora(name, scale); });
}
