#include "models/fetch/http.h"

#include <curl/curl.h>

#include <algorithm>
#include <memory>
#include <sstream>

#include "models/fetch/logins.h"
#include "support/common/cancel.h"
#include "support/common/failure.h"
#include "support/common/text.h"
#include "support/platform/environment.h"
#include "support/platform/stopwatch.h"

namespace hexport::http {
namespace {

constexpr int kPartialContent = 206;
constexpr int kTooManyRequests = 429;
constexpr int kFirstServerError = 500;
constexpr const char* kRateLimit = "ratelimit";

/// With pauses that double from half a second, these ride out a blip and report an outage within ten seconds.
constexpr int kMaxAttempts = 5;
constexpr double kFirstPauseSeconds = 0.5;

/// The hub counts requests in windows of five minutes. A longer pause is not waited out: someone is watching.
constexpr uint64_t kLongestPauseSeconds = 5 * 60 + 1;

/// A RateLimit header lists quotas as `"api";r=0;t=55`: the requests that remain, and the seconds until more come.
std::optional<uint64_t> seconds_until_refill(std::string quotas) {
  std::erase(quotas, ' ');
  std::optional<uint64_t> longest;
  std::istringstream list(quotas);
  for (std::string quota; std::getline(list, quota, ',');) {
    const auto parameter = [&](std::string_view key) -> std::optional<uint64_t> {
      const size_t at = quota.find(key);
      if (at == quota.npos) return std::nullopt;
      const std::string_view rest = std::string_view(quota).substr(at + key.size());
      return parse_number<uint64_t>(rest.substr(0, rest.find(';')));
    };
    if (parameter(";r=") == uint64_t{0}) longest = std::max(longest, parameter(";t="));
  }
  return longest;
}

std::string unescaped(const std::string& text) {
  const std::unique_ptr<char, void (*)(void*)> plain(curl_easy_unescape(nullptr, text.c_str(), 0, nullptr), curl_free);
  return plain ? plain.get() : text;
}

bool is_transient(CURLcode code) {
  constexpr CURLcode kTransient[] = {
      CURLE_COULDNT_RESOLVE_HOST, CURLE_COULDNT_CONNECT, CURLE_SSL_CONNECT_ERROR, CURLE_OPERATION_TIMEDOUT,
      CURLE_ABORTED_BY_CALLBACK,  CURLE_GOT_NOTHING,     CURLE_PARTIAL_FILE,      CURLE_SEND_ERROR,
      CURLE_RECV_ERROR,           CURLE_HTTP2,           CURLE_HTTP2_STREAM};
  return std::ranges::count(kTransient, code) != 0;
}

/// One request and its response.
class Exchange {
 public:
  explicit Exchange(const Request& request) : request_(request), curl_(curl_easy_init(), curl_easy_cleanup) {
    if (!curl_) fail("cannot start libcurl");
    set(CURLOPT_URL, request.url.c_str());
    set(CURLOPT_PROTOCOLS_STR, "http,https");
    set(CURLOPT_USERAGENT, "hexport");
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_ERRORBUFFER, error_);
    set(CURLOPT_NOPROGRESS, 0L);
    set(CURLOPT_XFERINFOFUNCTION, &must_end);
    set(CURLOPT_XFERINFODATA, this);
    for (const char* variable : {"SSL_CERT_FILE", "CURL_CA_BUNDLE"}) {  // The last one wins, as in curl itself.
      if (const auto bundle = environment(variable)) set(CURLOPT_CAINFO, bundle->c_str());
    }
    if (const auto& [token, login] = request.credentials; !token.empty()) {
      set(CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
      set(CURLOPT_XOAUTH2_BEARER, token.c_str());
    } else if (!login.empty()) {
      set(CURLOPT_USERPWD, unescaped(login).c_str());
    }
  }

  Response head() {
    set(CURLOPT_NOBODY, 1L);
    return perform();
  }

  Response get(const Sink& sink) {
    sink_ = &sink;
    set(CURLOPT_FOLLOWLOCATION, 1L);
    set(CURLOPT_MAXREDIRS, long{kMaxRedirects});
    set(CURLOPT_FAILONERROR, 1L);  // Keeps an error page out of the sink.
    set(CURLOPT_WRITEFUNCTION, &receive);
    set(CURLOPT_WRITEDATA, this);
    if (request_.offset > 0) set(CURLOPT_RANGE, fmt::format("{}-", request_.offset).c_str());
    return perform();
  }

 private:
  void set(CURLoption option, auto value) {
    const CURLcode code = curl_easy_setopt(curl_.get(), option, value);
    if (code != CURLE_OK) fail("cannot set up a request: {}", curl_easy_strerror(code));
  }

  template <class T>
  T info(CURLINFO what) const {
    T value = {};
    curl_easy_getinfo(curl_.get(), what, &value);
    return value;
  }

  static int must_end(void* exchange, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
    const Exchange& self = *static_cast<Exchange*>(exchange);
    return cancel_token().stop_requested() || self.silence_.milliseconds() > 1000.0 * self.request_.stall_seconds;
  }

  static size_t receive(char* data, size_t /*one*/, size_t size, void* exchange) {
    Exchange& self = *static_cast<Exchange*>(exchange);
    try {
      const uint64_t start = self.info<long>(CURLINFO_RESPONSE_CODE) == kPartialContent ? self.request_.offset : 0;
      (*self.sink_)(start + self.received_, bytes_of({data, size}));
    } catch (...) {  // An exception must not unwind through libcurl.
      self.thrown_ = std::current_exception();
      return CURL_WRITEFUNC_ERROR;
    }
    self.received_ += size;
    self.silence_ = {};
    return size;
  }

  /// libcurl quotes a proxy's URL that it cannot use, password and all, and may cut it off anywhere.
  std::string describe_error(CURLcode code) const {
    if (std::string_view(error_).starts_with("Unsupported proxy"))
      return "the URL in https_proxy, http_proxy or all_proxy is not one that libcurl can use";
    return *error_ != '\0' ? without_login(error_) : curl_easy_strerror(code);
  }

  Response perform() {
    const CURLcode code = curl_easy_perform(curl_.get());
    if (thrown_) std::rethrow_exception(thrown_);
    stop_if_cancelled();

    Response response = {.status = static_cast<int>(info<long>(CURLINFO_RESPONSE_CODE))};
    constexpr int kLastResponse = -1;
    for (curl_header* header = nullptr;
         (header = curl_easy_nextheader(curl_.get(), CURLH_HEADER, kLastResponse, header)) != nullptr;) {
      const auto [field, is_new] = response.headers.emplace(lower_case(header->name), header->value);
      if (!is_new && field->first == kRateLimit) field->second += fmt::format(",{}", header->value);
    }
    if (const char* redirect = info<char*>(CURLINFO_REDIRECT_URL)) response.redirect = redirect;
    if (code == CURLE_ABORTED_BY_CALLBACK) {
      response.fault = fmt::format("the server sent nothing for {}", counted(request_.stall_seconds, "second"));
    } else if (code != CURLE_OK && code != CURLE_HTTP_RETURNED_ERROR) {
      response.fault = describe_error(code);
    }
    response.transient =
        is_transient(code) || response.status == kTooManyRequests || response.status >= kFirstServerError;
    return response;
  }

  const Request& request_;
  char error_[CURL_ERROR_SIZE] = {};
  std::unique_ptr<CURL, void (*)(CURL*)> curl_;
  const Sink* sink_ = nullptr;
  uint64_t received_ = 0;
  Stopwatch silence_;
  std::exception_ptr thrown_;
};

}  // namespace

std::optional<std::string> Response::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? std::nullopt : std::optional(found->second);
}

std::optional<uint64_t> Response::number(const std::string& name) const {
  return parse_number<uint64_t>(header(name).value_or(""));
}

std::optional<uint64_t> Response::seconds_to_wait() const {
  const std::optional<uint64_t> refill = seconds_until_refill(header(kRateLimit).value_or(""));
  if (status != kTooManyRequests || !refill) return number("retry-after");
  return std::min(*refill, UINT64_MAX - 1) + 1;  // The server has rounded it down.
}

std::string Response::describe() const {
  if (!fault.empty()) return fault;
  const uint64_t pause = transient ? seconds_to_wait().value_or(0) : 0;
  return fmt::format("HTTP status {}{}", status,
                     pause > kLongestPauseSeconds ? fmt::format(", with a request to wait {} s", pause) : "");
}

Response head(const Request& request) { return Exchange(request).head(); }

Response get(const Request& request, Sink sink) { return Exchange(request).get(sink); }

std::string escape_path(std::string_view path) {
  std::string escaped;
  for (const unsigned char c : path) {
    const bool plain = c < 0x80 && (std::isalnum(c) != 0 || std::string_view("/-._~").find(c) != std::string::npos);
    escaped += plain ? std::string(1, c) : fmt::format("%{:02X}", c);
  }
  return escaped;
}

bool Retries::again(const Response& response) {
  const std::optional<uint64_t> asked = response.seconds_to_wait();
  if (!response.transient || ++failures_ == kMaxAttempts || asked > kLongestPauseSeconds) return false;
  const double seconds = asked ? static_cast<double>(*asked) : kFirstPauseSeconds * (1 << (failures_ - 1));
  reporter_.warn(fmt::format("{}; trying again in {} s", response.describe(), seconds));
  pause_for(seconds);
  return true;
}

}  // namespace hexport::http
