#include "runtime/qnn/library.h"

#include <dlfcn.h>

#include <charconv>
#include <mutex>

#include "runtime/qnn/errors.h"
#include "support/common/failure.h"
#include "support/platform/environment.h"

namespace hexport::qnn {
namespace {

/// The library's log callback has no pointer of ours to go by, and may come from any thread.
struct Log {
  std::mutex mutex;
  std::vector<std::string> errors;
  std::map<std::string, uint64_t> figures;
  bool echo = environment("HEXPORT_QNN_LOG").has_value();
};

Log& the_log() {
  static Log log;
  return log;
}

void note_figure(std::string_view line, Log& log) {
  const std::string_view word = line.substr(line.find_last_of(" \n") + 1);
  const size_t equals = word.find('=');
  if (equals != std::string_view::npos)
    std::from_chars(word.data() + equals + 1, word.data() + word.size(),
                    log.figures[std::string(word.substr(0, equals))]);
}

void on_log(const char* format, uint32_t level, uint64_t /*timestamp*/, va_list arguments) {
  char buffer[512];
  std::vsnprintf(buffer, sizeof buffer, format, arguments);
  std::string_view line = buffer;
  line = line.substr(0, line.find_last_not_of(" \n") + 1);

  Log& log = the_log();
  const std::lock_guard lock(log.mutex);
  if (log.echo) fmt::print(stderr, "qnn: {}\n", line);
  note_figure(line, log);
  constexpr size_t kMostLines = 6;  // The cause comes first; hundreds of lines on what is supported may follow.
  const bool harmless = line.find("GraphHtpSettings option 66") != std::string_view::npos;  // Said of every graph.
  if (level != abi::kLogErrors || harmless || line.empty() || log.errors.size() == kMostLines) return;
  if (const size_t tag = line.rfind("<E> "); tag != std::string_view::npos) line.remove_prefix(tag + 4);
  log.errors.emplace_back(line);
}

/// The libraries stay loaded: they leave threads and exit handlers behind.
template <class Provider>
const Provider* load_provider(const Path& path, const char* symbol) {
  void* library = ::dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr)
    fail("cannot load Qualcomm's library: {}\n  `hexport sdk install` gets a whole set", ::dlerror());
  const auto get_providers = reinterpret_cast<abi::Code (*)(const Provider***, uint32_t*)>(::dlsym(library, symbol));
  const Provider** providers = nullptr;
  uint32_t count = 0;
  if (get_providers == nullptr || get_providers(&providers, &count) != 0 || count == 0) {
    fail("{} is not one of Qualcomm's QNN libraries", path.string());
  }
  return providers[0];
}

}  // namespace

Library::Library(const Path& folder)
    : htp_(load_provider<abi::Provider>(folder / "libQnnHtp.so", "QnnInterface_getProviders")),
      system_(load_provider<abi::SystemProvider>(folder / "libQnnSystem.so", "QnnSystemInterface_getProviders")) {
  if (htp_->core.major != 2 || htp_->core.minor < 27) {
    fail("the libraries in {} have QNN API {}.{}, but hexport needs 2.27 or a later 2.x\n  run `hexport sdk install`",
         folder.string(), htp_->core.major, htp_->core.minor);
  }
}

void Library::start() {
  abi::Handle handle = nullptr;
  call("start the NPU's library", abi::kLogCreate, on_log, the_log().echo ? abi::kLogInfo : abi::kLogErrors, &handle);
  log_ = own(handle, abi::kLogFree);
  call("start the NPU's library", abi::kBackendCreate, log_.get(), nullptr, &handle);
  backend_ = own(handle, abi::kBackendFree);
}

Owned Library::create_device(uint32_t soc_model, const std::vector<abi::Config>& common) const {
  std::vector<abi::HtpOption> options;
  if (soc_model != 0) options.push_back({abi::HtpOption::kSoc, soc_model, {soc_model}});
  abi::Handle device = nullptr;
  call("open the NPU", abi::kDeviceCreate, log_.get(), OptionList(options, common).get(), &device);
  return own(device, abi::kDeviceFree);
}

std::vector<std::string> Library::logged_errors() {
  const std::lock_guard lock(the_log().mutex);
  return the_log().errors;
}

std::map<std::string, uint64_t> Library::logged_figures(const std::function<void()>& calls) const {
  try_call(abi::kLogSetLevel, log_.get(), abi::kLogInfo);
  calls();
  if (!the_log().echo) try_call(abi::kLogSetLevel, log_.get(), abi::kLogErrors);
  const std::lock_guard lock(the_log().mutex);
  return std::exchange(the_log().figures, {});
}

void Library::forget_log() {
  const std::lock_guard lock(the_log().mutex);
  the_log().errors.clear();
}

void Library::check(std::string_view purpose, abi::Code code) {
  if (code != 0) fail_with_log(fmt::format("cannot {}: {}", purpose, explain(code)));
}

void Library::fail_with_log(std::string message) {
  for (const std::string& line : logged_errors()) message += "\n  QNN says: " + line;
  throw Failure(message);
}

OptionList::OptionList(std::vector<abi::HtpOption> options, std::vector<abi::Config> common)
    : options_(std::move(options)), configs_(std::move(common)) {
  for (const abi::HtpOption& option : options_) configs_.push_back({0, &option});
  for (const abi::Config& config : configs_) pointers_.push_back(&config);
  pointers_.push_back(nullptr);
}

}  // namespace hexport::qnn
