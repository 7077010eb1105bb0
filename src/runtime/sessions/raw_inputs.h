#pragma once

#include "runtime/sessions/bundle_file.h"
#include "runtime/sessions/input_list.h"

namespace hexport {

/// Whether two names of a tensor agree. Qualcomm's converters put `_` for whatever C does not allow in a name.
bool is_same_tensor(std::string_view listed, std::string_view own);

/// Files of bare elements, as qnn-net-run takes them. Where each holds only part of a batch, several lines make one
/// run.
class RawInputs {
 public:
  /// `path` is an input list or one raw file. The files hold float32 or, if `native`, each input's own type.
  RawInputs(Path path, bool native);

  const InputList& list() const { return list_; }

  /// These fail, saying why, if the first line does not suit the model.
  size_t lines_per_run(const Signature& signature) const;
  size_t runs(const Signature& signature) const;

  /// A batch that the list leaves unfinished is filled with zeros.
  std::vector<Tensor> load(const Signature& signature, size_t run) const;

 private:
  Type stored_type(const Port& input) const { return {native_ ? input.type.dtype : DType::kF32, input.type.shape}; }
  const Path& file_for(const Signature& signature, size_t input, size_t line) const;
  [[noreturn]] void refuse_line(const Signature& signature, size_t line) const;
  [[noreturn]] void refuse_size(const Path& file, size_t size, const Port& input, size_t lines) const;

  Path path_;
  InputList list_;
  bool native_;
};

}  // namespace hexport
