#pragma once

#include "api/run/generate.h"

namespace hexport::api {

/// Who may use a server.
struct Access {
  std::string host = "127.0.0.1";
  std::vector<std::string> keys;
  Path key_file;                     ///< With another on each line.
  std::vector<std::string> names;    ///< That clients may call the server by, beside its own.
  std::vector<std::string> origins;  ///< Of the web pages that may call it.
};

struct ServeOptions {
  std::vector<Path> bundles;
  SessionOptions session;             ///< But for its bundle.
  std::vector<std::string> adapters;  ///< Each "FOLDER", or "NAME=FOLDER".
  Manner manner;                      ///< What each request starts from.
  Access access;
  int port = 8080;
  int queue = 32;     ///< How many requests may wait.
  int timeout = 600;  ///< Seconds for a request, with its wait. OpenAI's client gives up after as many.
  bool json = false;
};

/// How a program opens bundles.
struct Loaders {
  std::function<std::unique_ptr<DeviceSessions>(const SessionOptions&)> network;
  LoadedModel (*language_model)(const SessionOptions&, Reporter&);
};

/// Speaks OpenAI's protocol until the program is ended. It prints its URL once it is ready.
[[noreturn]] void serve(const ServeOptions& options, const Loaders& loaders, Reporter& reporter);

template <class Sessions, LoadedModel (*load)(const SessionOptions&, Reporter&)>
Answer serve_with(const ServeOptions& options, Reporter& reporter) {
  serve(options, {[](const SessionOptions& session) { return std::make_unique<Sessions>(session); }, load}, reporter);
}

}  // namespace hexport::api
