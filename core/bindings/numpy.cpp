#include "bindings/numpy.hpp"

#include <algorithm>

#include "base/require.hpp"

namespace jw {

Array::Array(nb::handle source, const char* name) : object_(nb::borrow(source)) {
  const auto is_ready = [&] {
    return PyArray_CheckExact(object_.ptr()) && PyArray_TYPE(raw()) == NPY_DOUBLE && PyArray_ISCARRAY_RO(raw());
  };
  if (is_ready()) return;
  const nb::object floats = nb::module_::import_("jointwise.base.arrays").attr("as_floats")(source, name);
  object_ = nb::steal(PyArray_FROM_OTF(floats.ptr(), NPY_DOUBLE, NPY_ARRAY_IN_ARRAY));
  if (!object_) throw nb::python_error();
}

Array::Array(Shape batch, std::initializer_list<npy_intp> trailing, int type) {
  npy_intp dimensions[32];
  require(batch.size() + trailing.size() <= std::size(dimensions), "there are too many batch axes");
  const npy_intp* end = std::ranges::copy(trailing, std::ranges::copy(batch, dimensions).out).out;
  object_ = nb::steal(PyArray_SimpleNew(static_cast<int>(end - dimensions), dimensions, type));
  if (!object_) throw nb::python_error();
}

void Array::require_shape(std::initializer_list<npy_intp> expected, const char* name) const {
  if (!std::ranges::equal(shape(), expected)) {
    throw InputError(std::string(name) + " has shape " + describe(shape()) + ", where " +
                     describe({expected.begin(), expected.size()}) + " is needed");
  }
}

std::string describe(Shape shape) {
  std::string text;
  for (npy_intp length : shape) text += (text.empty() ? "" : ", ") + std::to_string(length);
  return "(" + text + (shape.size() == 1 ? ",)" : ")");
}

Workers workers_for(std::size_t pieces) {
  Workers workers;
  static PyObject* count = nullptr;  // Kept, since an import takes as long as a hundred samples.
  if (!count) count = nb::object(nb::module_::import_("jointwise.base.threads").attr("thread_count")).release().ptr();
  if (pieces > 1) workers.count = nb::cast<int>(nb::handle(count)());
  return workers;
}

void check_signals() {
  const nb::gil_scoped_acquire gil;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

}  // namespace jw
