#include "api/server/serve.h"

#include "api/server/catalog.h"
#include "api/server/guard.h"
#include "api/server/work_queue.h"
#include "support/common/text.h"
#include "support/platform/standard_streams.h"

namespace hexport::api {
namespace {

constexpr std::string_view kJsonType = "application/json", kEventsType = "text/event-stream";

std::string text_of(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }
std::string as_event(const Json& json) { return "data: " + text_of(json) + "\n\n"; }

class Service final : public http::Handler {
 public:
  Service(const ServeOptions& options, Guard guard, const Loaders& loaders, Reporter& reporter)
      : options_(options),
        reporter_(reporter),
        guard_(std::move(guard)),
        catalog_(options, loaders, reporter),
        queue_(options.queue, std::chrono::seconds(options.timeout)) {}

  const Catalog& catalog() const { return catalog_; }

  void handle(http::Exchange& exchange) override try {
    const Stopwatch stopwatch;
    exchange.set_header("Cache-Control", "no-store");
    guard_.check_source(exchange);
    if (exchange.method() == "OPTIONS") return allow_page(exchange);
    const std::string path = exchange.path();
    if (path == "/health") return require_method(exchange, "GET"), reply(exchange, {{"status", "ok"}});
    const std::string client = guard_.identify(exchange);
    for (const auto& [prefix, method, takes_name, answer] : kRoutes) {
      if (path != prefix && !(takes_name && path.starts_with(std::string(prefix) + "/"))) continue;
      require_method(exchange, method);
      reply(exchange, (this->*answer)({exchange, client,
                                       path != prefix ? std::optional(path.substr(prefix.size() + 1)) : std::nullopt}));
      return reporter_.note(fmt::format("{} {}: 200 in {:.0f} ms", method, prefix, stopwatch.milliseconds()));
    }
    throw http::Refusal(http::kNotFound, "the server has no such route", "unknown_url");
  } catch (const http::Refusal&) {
    throw;
  } catch (const Failure& failure) {
    throw http::Refusal(http::kBadRequest, failure.what());
  } catch (const http::Socket::Lost&) {
    reporter_.note("a client has gone");
    throw;
  } catch (const std::exception& error) {
    throw http::Refusal(http::kInternalError, error.what());
  }

  /// The message may quote the request, so the log has only the status.
  void refuse(http::Exchange& exchange, const http::Refusal& refusal) override {
    reporter_.note(fmt::format("refused a request: {} {}", refusal.status, refusal.code));
    const bool is_busy = refusal.status == http::kTooManyRequests || refusal.status == http::kUnavailable;
    const Json error = {
        {"error",
         {{"message", catalog_.without_paths(refusal.what())},
          {"type", is_busy || refusal.status >= http::kInternalError ? "server_error" : "invalid_request_error"},
          {"param", nullptr},
          {"code", refusal.code.empty() ? Json() : Json(refusal.code)}}}};
    if (is_busy) exchange.set_header("Retry-After", "1");
    exchange.is_streaming() ? exchange.stream(kEventsType, as_event(error))
                            : exchange.respond(refusal.status, kJsonType, text_of(error));
  }

 private:
  struct Call {
    http::Exchange& exchange;
    std::string client;
    std::optional<std::string> name;  ///< Of a model, in the path.
  };

  struct Route {
    std::string_view path;
    const char* method;
    bool takes_name;
    Json (Service::*answer)(const Call&);
  };

  static void require_method(http::Exchange& exchange, const char* method) {
    if (exchange.method() == method) return;
    exchange.set_header("Allow", method);
    throw http::Refusal(http::kWrongMethod, fmt::format("this route takes {}", method));
  }

  /// A browser asks this before it lets a page call. The guard has seen to the page's origin.
  static void allow_page(http::Exchange& exchange) {
    exchange.set_header("Access-Control-Allow-Methods", "GET, POST");
    exchange.set_header("Access-Control-Allow-Headers", "Authorization, *");
    exchange.respond(204, "", "");
  }

  static void reply(http::Exchange& exchange, const Json& json) {
    exchange.is_streaming() ? exchange.stream(kEventsType, "data: [DONE]\n\n")
                            : exchange.respond(200, kJsonType, text_of(json));
  }

  Json in_turn(const Call& call, const std::function<Json(const WorkQueue::Send&)>& work) {
    Json result;
    queue_.run([&](const WorkQueue::Send& send) { result = work(send); },
               [&](const std::string& event) { call.exchange.stream(kEventsType, event); },
               [&] {
                 if (call.exchange.socket().has_hung_up()) throw http::Socket::Lost();
               });
    return result;
  }

  /// Parsing multiplies a body's size, so it too waits for its turn. No page can send this type without asking first.
  Json with_fields(const Call& call, Catalog::Use use,
                   const std::function<Json(Fields&, const Catalog::Item&, const WorkQueue::Send&)>& work) {
    if (!lower_case(call.exchange.header("Content-Type")).starts_with(kJsonType))
      throw http::Refusal(http::kWrongMediaType, "the Content-Type must be application/json");
    const std::string& body = call.exchange.body();
    return in_turn(call, [&](const WorkQueue::Send& send) {
      const Json json = parse_ordered_json(body, "the request");
      Fields request(json);
      const std::optional<std::string> name = request.get<std::string>("model");
      return work(request, catalog_.find(call.name ? call.name : name, use), send);
    });
  }

  Json complete(const Call& call, bool is_chat) {
    return with_fields(call, Catalog::Use::kGenerating,
                       [&](Fields& request, const Catalog::Item& item, const WorkQueue::Send& send) {
                         return item.decoder->complete(
                             is_chat ? read_chat_request(request, options_.manner) : read_text_request(request),
                             item.name, call.client, [&](const Json& chunk) { send(as_event(chunk)); });
                       });
  }

  Json complete_chat(const Call& call) { return complete(call, true); }
  Json complete_text(const Call& call) { return complete(call, false); }

  Json embed(const Call& call) {
    return with_fields(call, Catalog::Use::kEmbedding,
                       [](Fields& request, const Catalog::Item& item, const WorkQueue::Send&) {
                         return item.network->embed(request, item.name);
                       });
  }

  Json predict(const Call& call) {
    if (lower_case(call.exchange.header("Content-Type")).starts_with("image/")) {
      const Catalog::Item& item = catalog_.find(call.name, Catalog::Use::kPredicting);
      const std::string& body = call.exchange.body();
      return in_turn(call, [&](const WorkQueue::Send&) {
        return item.network->predict(Bytes::copy_of(bytes_of(body)), {}, item.name);
      });
    }
    return with_fields(call, Catalog::Use::kPredicting,
                       [](Fields& request, const Catalog::Item& item, const WorkQueue::Send&) {
                         PredictOptions options{.texts = request.strings("texts")};
                         if (const std::optional<double> threshold = request.get<double>("threshold"))
                           options.threshold = static_cast<float>(std::clamp(*threshold, -1.0, 2.0));
                         const Bytes photo = bytes_of_data_url(request.need<std::string>("image"));
                         request.finish({"user"});
                         return item.network->predict(photo, options, item.name);
                       });
  }

  Json describe(const Call& call) {
    if (call.name) return catalog_.find(*call.name).description;
    Json list = {{"object", "list"}};
    for (const Catalog::Item& item : catalog_.items()) list["data"].push_back(item.description);
    return list;
  }

  static constexpr std::array kRoutes{Route{"/v1/models", "GET", true, &Service::describe},
                                      Route{"/v1/chat/completions", "POST", false, &Service::complete_chat},
                                      Route{"/v1/completions", "POST", false, &Service::complete_text},
                                      Route{"/v1/embeddings", "POST", false, &Service::embed},
                                      Route{"/v1/predictions", "POST", true, &Service::predict}};

  const ServeOptions& options_;
  Reporter& reporter_;
  Guard guard_;
  Catalog catalog_;
  WorkQueue queue_;
};

}  // namespace

void serve(const ServeOptions& options, const Loaders& loaders, Reporter& reporter) {
  options.manner.check();
  Guard guard(options.access);
  const http::Listener listener(options.access.host, options.port);
  Service service(options, std::move(guard), loaders, reporter);
  listener.listen();

  std::vector<std::string> names;
  for (const Catalog::Item& item : service.catalog().items()) names.push_back(item.name);
  const std::string url = listener.url() + "/v1";
  write_standard_output(bytes_of((options.json ? text_of({{"url", url}, {"models", names}})
                                               : printable(fmt::format("serving {} at {}", join(names), url))) +
                                 "\n"));
  http::serve(listener, service);
}

}  // namespace hexport::api
