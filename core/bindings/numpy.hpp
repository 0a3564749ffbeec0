// Arrays cross through NumPy's own C interface: for one sample, any generic route costs more than the kernel.
#pragma once

#include <nanobind/nanobind.h>

#define NPY_NO_DEPRECATED_API NPY_1_23_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL jointwise_numpy_api
#ifndef JOINTWISE_IMPORTS_NUMPY
#define NO_IMPORT_ARRAY
#endif
#include <numpy/arrayobject.h>

#include <initializer_list>
#include <span>
#include <string>

#include "base/parallel.hpp"

namespace jw {

namespace nb = nanobind;
using Shape = std::span<const npy_intp>;

// A contiguous NumPy array.
class Array {
 public:
  Array() = default;
  // float64, without a copy where the caller's array already is. `name` is for the error.
  Array(nb::handle source, const char* name);
  // New and uninitialised, of shape batch + trailing.
  Array(Shape batch, std::initializer_list<npy_intp> trailing, int type = NPY_DOUBLE);

  Shape shape() const noexcept { return {PyArray_DIMS(raw()), static_cast<std::size_t>(PyArray_NDIM(raw()))}; }
  template <class T = double>
  T* data() const noexcept {
    return static_cast<T*>(PyArray_DATA(raw()));
  }
  const nb::object& object() const noexcept { return object_; }
  void require_shape(std::initializer_list<npy_intp> expected, const char* name) const;

 private:
  PyArrayObject* raw() const noexcept { return reinterpret_cast<PyArrayObject*>(object_.ptr()); }
  nb::object object_;
};

std::string describe(Shape shape);

// The threads that the user allows. Call it while holding the GIL.
Workers workers_for(std::size_t pieces);

}  // namespace jw
