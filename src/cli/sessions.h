#pragma once

#include "cli/commands.h"
#include "cli/console.h"
#include "compiler/samples.h"
#include "compiler/simulation.h"
#include "engine/session.h"

namespace hexport::cli {

std::vector<std::string> entry_names(const BundleFile& file);

/// The entry that `--size` names. Fails, listing those there are, if there is none.
uint32_t entry_of_size(const BundleFile& file, ImageSize size);

/// A bundle's entries, each loaded when it is first needed.
class Sessions {
 public:
  /// Fails if the bundle cannot run on the backend asked for: nothing falls back.
  explicit Sessions(const SessionOptions& options);

  const BundleFile& file() const { return file_; }

  /// The entry that `--size` names, or else the first.
  uint32_t default_entry() const { return chosen_.value_or(0); }

  /// The entry that `--size` names, or else the one that suits the input.
  uint32_t entry_for(const InputFile& input) const;

  Session& operator[](uint32_t entry);

  /// On the backend that was asked for, which may be the simulator.
  std::vector<Tensor> run(uint32_t entry, const std::vector<Tensor>& inputs);

  /// Adds `backend` and what goes with it to the JSON. Returns the same in words: "the CPU (avx2, 2 threads)".
  std::string describe_backend(Json& json);

 private:
  BundleFile file_;
  int threads_;
  Extensions extensions_;
  std::optional<uint32_t> chosen_;
  bool simulates_;
  std::map<uint32_t, Session> sessions_;
  std::map<uint32_t, Simulation> simulations_;
};

}  // namespace hexport::cli
