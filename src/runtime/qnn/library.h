#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <type_traits>

#include "runtime/qnn/abi.h"
#include "support/platform/file.h"

namespace hexport::qnn {

/// A handle that is freed with this object.
using Owned = std::unique_ptr<void, std::function<void(abi::Handle)>>;

/// libQnnHtp.so and libQnnSystem.so, loaded. It turns error codes and log lines into messages.
class Library {
 public:
  explicit Library(const Path& folder);

  /// Creates the backend, which all but libQnnSystem's calls need. Fails where there is neither an NPU nor an emulator.
  void start();

  template <class Owner, class... Args>
  abi::Code try_call(abi::Slot<Owner, Args...> slot, std::type_identity_t<Args>... args) const {
    void* const* table = std::is_same_v<Owner, abi::Provider> ? htp_->table : system_->table;
    forget_log();
    if (table[slot.index] == nullptr) return abi::kUnsupported;
    return reinterpret_cast<abi::Code (*)(Args...)>(table[slot.index])(args...);
  }

  /// Fails with "cannot <purpose>" and the cause.
  template <class Owner, class... Args>
  void call(std::string_view purpose, abi::Slot<Owner, Args...> slot, std::type_identity_t<Args>... args) const {
    check(purpose, try_call(slot, args...));
  }

  /// The same, for the code of the last call.
  static void check(std::string_view purpose, abi::Code code);

  /// Fails with the message, and what the library logged during the last call.
  [[noreturn]] static void fail_with_log(std::string message);

  /// Takes ownership of a handle that `free` frees. Any further arguments of that call are null.
  template <class Owner, class... Rest>
  Owned own(abi::Handle handle, abi::Slot<Owner, abi::Handle, Rest...> free) const {
    return {handle, [this, free](abi::Handle owned) { try_call(free, owned, Rest{}...); }};
  }

  abi::Handle backend() const { return backend_.get(); }
  abi::Handle log() const { return log_.get(); }

  /// With 0, the chip that this board has. Free contexts before their device.
  Owned create_device(uint32_t soc_model, const std::vector<abi::Config>& common = {}) const;

  /// The errors that the library logged during the last call.
  static std::vector<std::string> logged_errors();

  /// The lines of the form `name=number` that the library logs, if asked to say more, during some calls.
  std::map<std::string, uint64_t> logged_figures(const std::function<void()>& calls) const;

 private:
  static void forget_log();

  const abi::Provider* htp_;
  const abi::SystemProvider* system_;
  Owned log_;
  Owned backend_;
};

/// A list of the HTP's settings and of those common to all backends, as the library takes it.
class OptionList {
 public:
  explicit OptionList(std::vector<abi::HtpOption> options, std::vector<abi::Config> common = {});
  OptionList(const OptionList&) = delete;
  OptionList& operator=(const OptionList&) = delete;

  abi::List get() const { return configs_.empty() ? nullptr : pointers_.data(); }

 private:
  std::vector<abi::HtpOption> options_;
  std::vector<abi::Config> configs_;
  std::vector<const abi::Config*> pointers_;
};

}  // namespace hexport::qnn
