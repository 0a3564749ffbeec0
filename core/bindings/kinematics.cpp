#include "bindings/bindings.hpp"
#include "kinematics/configuration.hpp"
#include "kinematics/jacobian.hpp"
#include "numerics/dual.hpp"

namespace jw {
namespace {

Reference to_reference(int index) {
  require_index(index, 3, "reference");
  return static_cast<Reference>(index);
}

nb::object pose(const Tree& tree, nb::handle q, int index) {
  const Frame& frame = frame_at(tree, index);
  const auto kernel = [&]<class T>(Inputs<T, 1> in, T* out) {
    place_frame<T>(tree, Scratch<T>::of(tree), in[0], frame).store(out);
  };
  return map_samples({positions(tree, q)}, {4, 4}, kernel, &tree);
}

nb::object jacobian(const Tree& tree, nb::handle q, int index, int reference_index) {
  const Frame& frame = frame_at(tree, index);
  const Reference reference = to_reference(reference_index);
  const auto kernel = [&]<class T>(Inputs<T, 1> in, T* out) {
    frame_jacobian<T>(tree, Scratch<T>::of(tree), in[0], frame, reference, out);
  };
  return map_samples({positions(tree, q)}, {6, tree.nv}, kernel, &tree);
}

nb::object jacobian_derivative(const Tree& tree, nb::handle q, nb::handle v, int index, int reference_index) {
  const Frame& frame = frame_at(tree, index);
  const Reference reference = to_reference(reference_index);
  const auto kernel = [&]<class T>(Inputs<T, 2> in, T* out) {
    using Moving = Dual<T, T>;
    T* const rates = Scratch<T>::of(tree, tree.nq).numbers.data();
    position_rates(tree, in[0], in[1], rates);
    auto& scratch = Scratch<Moving>::of(tree, tree.nq + 6 * tree.nv);
    Moving *const position = scratch.numbers.data(), *const matrix = position + tree.nq;
    for (int i = 0; i < tree.nq; ++i) position[i] = {in[0][i], rates[i]};
    frame_jacobian<Moving>(tree, scratch, position, frame, reference, matrix);
    for (int i = 0; i < 6 * tree.nv; ++i) out[i] = matrix[i].slope;
  };
  return map_samples({positions(tree, q), velocities(tree, v, "v")}, {6, tree.nv}, kernel, &tree);
}

nb::object marker_positions(const Tree& tree, nb::handle q) {
  const auto kernel = [&]<class T>(Inputs<T, 1> in, T* out) {
    State<T>& state = Scratch<T>::of(tree);
    place_all(tree, state, in[0]);
    for (const Point& marker : tree.markers) (state.pose[marker.axis] * marker.location).store(out), out += 3;
  };
  return map_samples({positions(tree, q)}, {count_of(tree.markers), 3}, kernel, &tree);
}

// Mass times mass centre, of all that moves.
nb::object mass_moment(const Tree& tree, nb::handle q) {
  const auto kernel = [&]<class T>(Inputs<T, 1> in, T* out) {
    State<T>& state = Scratch<T>::of(tree);
    place_all(tree, state, in[0]);
    Vec3<T> sum = Vec3<T>::zero();
    for (int k = 1; k < count_of(tree.axes); ++k) {
      sum += (state.pose[k] * tree.axes[k].inertia.centre) * tree.axes[k].inertia.mass;
    }
    sum.store(out);
  };
  return map_samples({positions(tree, q)}, {3}, kernel, &tree);
}

nb::object integrate_samples(const Tree& tree, nb::handle q, nb::handle step) {
  const auto kernel = [&]<class T>(Inputs<T, 2> in, T* out) { integrate(tree, in[0], in[1], out); };
  return map_samples({positions(tree, q), velocities(tree, step, "step")}, {tree.nq}, kernel, &tree);
}

nb::object difference_samples(const Tree& tree, nb::handle from, nb::handle to) {
  const auto kernel = [&]<class T>(Inputs<T, 2> in, T* out) { difference(tree, in[0], in[1], out); };
  return map_samples({positions(tree, from, "q0"), positions(tree, to, "q1")}, {tree.nv}, kernel, &tree, 2);
}

}  // namespace

void bind_kinematics(nb::class_<Tree>& tree) {
  tree.def("pose", pose, kArray, kOther)
      .def("jacobian", jacobian, kArray, kOther, kOther)
      .def("jacobian_derivative", jacobian_derivative, kArray, kArray, kOther, kOther)
      .def("marker_positions", marker_positions, kArray)
      .def("mass_moment", mass_moment, kArray)
      .def("integrate", integrate_samples, kArray, kArray)
      .def("difference", difference_samples, kArray, kArray);
}

}  // namespace jw
