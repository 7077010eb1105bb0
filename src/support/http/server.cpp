#include "support/http/server.h"

#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http.hpp>

#include <atomic>
#include <thread>

#include "support/common/text.h"
#include "support/http/encodings.h"

namespace hexport::http {
namespace {

namespace beast = boost::beast;
namespace wire = boost::beast::http;
using namespace std::chrono_literals;

constexpr int kMaxConnections = 256;
constexpr uint32_t kMaxHeadBytes = 16'384;
constexpr size_t kMaxBodyBytes = 32'000'000;   // A photo of 24 MB, in base64.
constexpr size_t kMaxAllBodies = 256'000'000;  // Of those in memory together.
constexpr size_t kPieceBytes = 65'536;

/// The first is also how long a connection may be idle. OpenAI's client drops its own after five seconds.
constexpr auto kTimeForHead = 10s, kTimeForBody = 60s, kTimeToWrite = 30s;

/// What all connections take up together.
struct Load {
  std::atomic<int> connections = 0;
  std::atomic<size_t> body_bytes = 0;
};

/// A socket as Beast's blocking functions take one.
struct Stream {
  Socket& socket;

  size_t read_some(const auto& buffers, const auto&... /*error*/) {
    const boost::asio::mutable_buffer first = *boost::asio::buffer_sequence_begin(buffers);
    return socket.receive({static_cast<char*>(first.data()), first.size()});
  }

  size_t write_some(const auto& buffers, const auto&... /*error*/) {
    std::string joined(std::min(boost::asio::buffer_size(buffers), kPieceBytes), '\0');
    boost::asio::buffer_copy(boost::asio::buffer(joined), buffers);
    return joined.empty() ? 0 : socket.send(joined);
  }
};

class BeastExchange final : public Exchange {
 public:
  BeastExchange(Socket& socket, beast::flat_buffer& unread, Load& load)
      : stream_{socket}, unread_(unread), load_(load) {
    parser_.header_limit(kMaxHeadBytes);
    parser_.body_limit(kMaxBodyBytes);
  }
  ~BeastExchange() override { load_.body_bytes -= body_.size(); }

  void read_head() {
    stream_.socket.allow(kTimeForHead);
    beast::error_code error;
    wire::read_header(stream_, unread_, parser_, error);
    refuse_if(error);
  }

  /// Returns whether the connection can take another request.
  bool finish() {
    if (is_streaming_ && response_.chunked())
      stream_.socket.allow(kTimeToWrite), boost::asio::write(stream_, wire::make_chunk_last());
    return response_.keep_alive();
  }

  const Socket& socket() const override { return stream_.socket; }
  std::string method() const override { return parser_.get().method_string(); }

  std::string path() const override {
    const std::string_view target = parser_.get().target();
    return without_percent_escapes(target.substr(0, target.find('?')));
  }

  std::string header(std::string_view name) const override {
    std::vector<std::string> values;
    for (auto [field, end] = parser_.get().equal_range(name); field != end; ++field)
      values.emplace_back(field->value());
    return join(values);
  }

  const std::string& body() override {
    stream_.socket.allow(kTimeForBody);
    if (!parser_.is_done() && lower_case(header("Expect")) == "100-continue")
      wire::write(stream_, Response(wire::status::continue_, 11));
    for (std::string piece(kPieceBytes, '\0'); !parser_.is_done();) {
      wire::buffer_body::value_type& room = parser_.get().body() = {piece.data(), piece.size()};
      beast::error_code error;
      wire::read(stream_, unread_, parser_, error);
      if (error != wire::error::need_buffer) refuse_if(error);
      const size_t count = piece.size() - room.size;
      body_.append(piece, 0, count);
      const size_t held = load_.body_bytes += count;
      if (held > kMaxAllBodies)
        throw Refusal(kUnavailable, "the server is holding too many large requests", "server_busy");
    }
    return body_;
  }

  void set_header(std::string_view name, std::string_view value) override { response_.set(name, value); }

  void respond(int status, std::string_view type, std::string_view content) override {
    start(status, type);
    if (!content.empty()) response_.content_length(content.size());
    wire::write(stream_, response_);
    if (parser_.get().method() != wire::verb::head) boost::asio::write(stream_, boost::asio::buffer(content));
  }

  /// A client of HTTP/1.0 knows no chunks, and takes the end of the connection for that of the stream.
  void stream(std::string_view type, std::string_view piece) override {
    if (!std::exchange(is_streaming_, true)) {
      start(200, type);
      parser_.get().version() > 10 ? response_.chunked(true) : response_.keep_alive(false);
      wire::response_serializer<wire::empty_body> serializer(response_);
      wire::write_header(stream_, serializer);
    }
    stream_.socket.allow(kTimeToWrite);
    const boost::asio::const_buffer bytes = boost::asio::buffer(piece);
    response_.chunked() ? boost::asio::write(stream_, wire::make_chunk(bytes)) : boost::asio::write(stream_, bytes);
  }

  bool is_streaming() const override { return is_streaming_; }

 private:
  using Response = wire::response<wire::empty_body>;

  static void refuse_if(const beast::error_code& error) {
    if (error == wire::error::body_limit)
      throw Refusal(kTooLarge, "the request exceeds the limit of " + format_size(kMaxBodyBytes), "request_too_large");
    if (error == wire::error::header_limit)
      throw Refusal(kHeadersTooLarge, "the headers exceed the limit of " + format_size(kMaxHeadBytes));
    if (error) throw Refusal(kBadRequest, "this is not valid HTTP: " + error.message());
  }

  /// What follows a request that was not read to its end cannot be told from that.
  void start(int status, std::string_view type) {
    stream_.socket.allow(kTimeToWrite);
    response_.result(status);
    if (!type.empty()) response_.set(wire::field::content_type, type);
    response_.keep_alive(parser_.is_done() && parser_.keep_alive());
  }

  Stream stream_;
  beast::flat_buffer& unread_;
  Load& load_;
  wire::request_parser<wire::buffer_body> parser_;
  std::string body_;
  Response response_;
  bool is_streaming_ = false;
};

void answer_requests(Socket& socket, Handler& handler, Load& load) {
  beast::flat_buffer unread(2 * kPieceBytes);
  for (bool goes_on = true; goes_on;) {
    BeastExchange exchange(socket, unread, load);
    try {
      exchange.read_head();
      unread.reserve(kPieceBytes);  // Beast reads no more at a time than there is room for.
      handler.handle(exchange);
    } catch (const Refusal& refusal) {
      handler.refuse(exchange, refusal);
    }
    goes_on = exchange.finish();
  }
  socket.linger();
}

/// Whatever goes wrong with one connection ends that alone.
void survive(const auto& job) try { job(); } catch (const std::exception&) {
  return;
}

}  // namespace

void serve(const Listener& listener, Handler& handler) {
  for (Load load;;) {
    Socket socket = listener.accept();
    survive([&] {
      if (load.connections >= kMaxConnections) {
        beast::flat_buffer unread;
        BeastExchange exchange(socket, unread, load);
        return handler.refuse(
            exchange,
            {kUnavailable, fmt::format("the server has its limit of {} connections", kMaxConnections), "server_busy"});
      }
      std::thread([&, own = std::move(socket)]() mutable {
        survive([&] { answer_requests(own, handler, load); });
        --load.connections;
      }).detach();
      ++load.connections;
    });
  }
}

}  // namespace hexport::http
