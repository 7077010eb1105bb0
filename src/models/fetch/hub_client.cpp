#include "models/fetch/hub_client.h"

#include "models/fetch/hub_cache.h"
#include "support/json/json.h"

namespace hexport {
namespace {

/// A model's description has a line for each of its files, and is rarely over 100 kB.
constexpr size_t kMaxDescriptionBytes = 16 << 20;

/// `W/"abc"` becomes `abc`.
std::string bare_etag(std::string etag) {
  if (etag.starts_with("W/")) etag.erase(0, 2);
  std::erase(etag, '"');
  return etag;
}

}  // namespace

std::string HubClient::main_commit(Patience patience) const {
  const http::Request request = {fmt::format("{}/api/models/{}/revision/main", settings_.endpoint, id_),
                                 settings_.credentials, settings_.metadata_stall_seconds};
  http::Retries retries(reporter_);
  http::Response response;
  std::string body;
  do {
    body.clear();
    response = http::get(request, [&](uint64_t position, ByteSpan piece) {
      if (position > kMaxDescriptionBytes) fail("the answer from {} is too long", request.url);
      body.append(reinterpret_cast<const char*>(piece.data()), piece.size());
    });
  } while (patience == Patience::kRetry && retries.again(response));

  // The hub answers 401 for a model that does not exist, so as not to reveal which private ones do.
  const bool hidden = response.status == http::kUnauthorized && response.header("x-error-code") != "GatedRepo";
  if (hidden || response.status == http::kNotFound) fail_as_missing();
  if (!response.ok()) fail_with(response, id_);

  const std::string source = "the answer from " + request.url;
  auto commit = Settings(parse_json(body, source), source).get<std::string>("sha");
  if (!is_hash(commit)) fail("{} names no valid commit", source);
  return commit;
}

RemoteFile HubClient::look_up(const std::string& commit, const std::string& name) const {
  const std::string subject = fmt::format("{} of {}", name, id_);
  const http::Response response = ask_for_metadata(url_of(commit, name));
  if (response.status == http::kNotFound) {
    const bool certain = response.header("x-error-code") == "EntryNotFound";
    return {.state = certain ? RemoteFile::State::kAbsent : RemoteFile::State::kNotServed};
  }
  const std::optional<uint64_t> linked_size = response.number("x-linked-size");
  if (!response.ok() && (response.redirect.empty() || !linked_size)) fail_with(response, subject);

  const std::string etag = bare_etag(response.header("x-linked-etag").value_or(response.header("etag").value_or("")));
  const std::optional<uint64_t> size = linked_size ? linked_size : response.number("content-length");
  if (!is_hash(etag) || !size) {
    fail("cannot download {}: {} states no valid {} for it\n  check HF_ENDPOINT and any proxy", subject,
         settings_.endpoint, size ? "ETag" : "size");
  }
  return {.etag = etag, .size = *size};
}

void HubClient::download(const std::string& commit, const std::string& name, const RemoteFile& file,
                         const Path& to) const {
  const Download job = {.name = name,
                        .request = {url_of(commit, name), settings_.credentials, settings_.download_stall_seconds},
                        .size = file.size,
                        .hash = file.etag};
  if (const auto refusal = download_to(to, job, reporter_)) fail_with(*refusal, fmt::format("{} of {}", name, id_));
}

std::string HubClient::url_of(const std::string& commit, const std::string& name) const {
  return fmt::format("{}/{}/resolve/{}/{}", settings_.endpoint, id_, commit, http::escape_path(name));
}

/// Follows redirects up to the one that describes the file: the storage that it leads to has ETags of its own.
http::Response HubClient::ask_for_metadata(std::string url) const {
  http::Retries retries(reporter_);
  std::optional<std::string> linked_etag;
  for (int redirects = 0;;) {
    const bool on_hub = url.starts_with(settings_.endpoint + "/");
    http::Response response =
        http::head({url, on_hub ? settings_.credentials : http::Credentials(), settings_.metadata_stall_seconds});
    if (retries.again(response)) continue;
    if (linked_etag) response.headers["x-linked-etag"] = *linked_etag;
    linked_etag = response.header("x-linked-etag");
    if (response.redirect.empty() || response.number("x-linked-size")) return response;
    if (++redirects > http::kMaxRedirects) return {.fault = "too many redirects"};
    url = response.redirect;
  }
}

void HubClient::fail_as_missing() const {
  fail("there is no model {} at {}, or it is private\n  check the name; for a private model, {}", id_,
       settings_.endpoint,
       settings_.credentials.token.empty() ? "set HF_TOKEN" : "check that your token is valid and may read it");
}

void HubClient::fail_with(const http::Response& response, std::string_view subject) const {
  if (response.status == http::kUnauthorized || response.status == http::kForbidden) {
    fail(
        "{0} is gated: {1} refused access {2} (HTTP status {3})\n"
        "  sign in at https://huggingface.co/{0}, accept its terms and wait until access is granted\n"
        "  then set HF_TOKEN to a token from https://huggingface.co/settings/tokens that may read gated models",
        id_, settings_.endpoint, settings_.credentials.token.empty() ? "without a token" : "with your token",
        response.status);
  }
  fail("cannot download {} from {}: {}\n  check the connection and try again: downloads resume where they stopped",
       subject, settings_.endpoint, response.describe());
}

}  // namespace hexport
