#include "bindings/batch.hpp"

namespace jw {
namespace {

Shape batch_of(const Array& array) { return array.shape().first(array.shape().size() - 1); }

}  // namespace

void refuse_shape(const Argument& argument, Shape shape) {
  throw InputError(std::string(argument.name) + " has shape " + describe(shape) + ", where (..., " +
                   std::to_string(argument.width) + ") is needed" + argument.meaning);
}

Shape broadcast(std::span<const Argument> arguments, std::span<Array> arrays) {
  std::vector<npy_intp> common;  // Last axis first.
  for (const Array& array : arrays) {
    const Shape batch = batch_of(array);
    if (common.size() < batch.size()) common.resize(batch.size(), 1);
    for (std::size_t k = 0; k < batch.size(); ++k) {
      const npy_intp length = batch[batch.size() - 1 - k];
      if (common[k] == 1) common[k] = length;
      if (length == 1 || length == common[k]) continue;
      std::string shapes;
      for (std::size_t i = 0; i < arrays.size(); ++i) {
        if (arguments[i].width == 0) continue;
        shapes += std::string(shapes.empty() ? "" : ", ") + arguments[i].name + " " + describe(batch_of(arrays[i]));
      }
      throw InputError("the batch axes do not match: " + shapes);
    }
  }
  std::ranges::reverse(common);
  Shape result;
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    if (batch_of(arrays[i]).empty()) continue;
    if (!std::ranges::equal(batch_of(arrays[i]), common)) {
      const Array repeated(common, {arguments[i].width});
      repeated.object()[nb::ellipsis()] = arrays[i].object();
      arrays[i] = repeated;
    }
    result = batch_of(arrays[i]);
  }
  return result;
}

void check_quaternions(const Tree& tree, const double* q) {
  for (const auto& joint : tree.quaternion_joints) {
    const int at = joint.q + (joint.is_free ? 3 : 0);
    const double length = std::sqrt(Quaternion<double>::load(q + at).norm2());
    if (length < 1e-6) {
      throw InputError("the quaternion q[" + std::to_string(at) + ":" + std::to_string(at + 4) +
                       "] is zero. Its order is x y z w, so no rotation is 0 0 0 1; start from model.default_q");
    }
  }
}

}  // namespace jw
