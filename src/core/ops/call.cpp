#include "core/ops/call.h"

#include "core/base/arena.h"

namespace hexport {

Result<Type> Call::infer(Inputs in) const {
  HEXPORT_TRY(in.expect(in.size()));
  return Type{DType::kU8, {bytes}};
}

Result<Type> Part::infer(Inputs in) const {
  HEXPORT_TRY(in.expect(1));
  HEXPORT_TRY(type.validate());
  HEXPORT_REQUIRE(
      in[0].dtype == DType::kU8 && offset % kAlignment == 0 && fits_within(offset, type.bytes(), in[0].bytes()),
      "the part does not lie within the bytes");
  return type;
}

void Part::reference(Inputs in, MutableView out) const { std::copy_n(in[0].data + offset, out.bytes(), out.data); }

}  // namespace hexport
