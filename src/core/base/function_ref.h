#pragma once

#include <concepts>
#include <type_traits>
#include <utility>

namespace hexport {

template <class Signature>
class FunctionRef;

/// A reference to a callable, which must outlive it. Unlike std::function it never allocates.
template <class Return, class... Args>
class FunctionRef<Return(Args...)> {
 public:
  template <std::invocable<Args...> F>
    requires(!std::same_as<F, FunctionRef>)
  FunctionRef(const F& function)
      : object_(&function), call_([](const void* object, Args... args) -> Return {
          return (*static_cast<const F*>(object))(std::forward<Args>(args)...);
        }) {}

  Return operator()(Args... args) const { return call_(object_, std::forward<Args>(args)...); }

 private:
  const void* object_;
  Return (*call_)(const void*, Args...);
};

}  // namespace hexport
