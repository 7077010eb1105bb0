#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <string>

namespace hexport::python {

namespace nb = nanobind;
using Readable = nb::ndarray<const uint8_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

/// Names and messages come from files and paths, which need not be UTF-8.
inline nb::object text_of(std::string_view text) {
  return nb::steal(PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "replace"));
}

/// Paths and text come as `bytes`, in the encoding that the library takes.
inline std::string string_in(nb::handle encoded) {
  const auto bytes = nb::cast<nb::bytes>(encoded);
  return {bytes.c_str(), bytes.size()};
}

void add_jobs(nb::module_& module);

}  // namespace hexport::python
