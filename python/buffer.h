#pragma once

#include <lanecast/tensor.h>
#include <nanobind/nanobind.h>

#include <cstddef>
#include <span>

namespace lanecast::python {

/// The memory of a C-contiguous array, which stays in place while this lives.
class Buffer {
 public:
  Buffer(ScalarType type, nanobind::handle array, bool writable) : type_(type) {
    if (PyObject_GetBuffer(array.ptr(), &view_, PyBUF_C_CONTIGUOUS | (writable ? PyBUF_WRITABLE : 0)) != 0) {
      throw nanobind::python_error();
    }
  }
  ~Buffer() { PyBuffer_Release(&view_); }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;

  std::span<std::byte> bytes() const {
    return {static_cast<std::byte*>(view_.buf), static_cast<std::size_t>(view_.len)};
  }
  HostArray array() const {
    return view(type_, view_.buf, bytes().size() / size_of(type_), Shape(view_.shape, view_.shape + view_.ndim));
  }

 private:
  ScalarType type_;
  Py_buffer view_{};
};

}  // namespace lanecast::python
