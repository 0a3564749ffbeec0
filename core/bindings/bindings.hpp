// The parts of the Python module. Their signatures are in src/jointwise/base/_core_portable.pyi.
#pragma once

#include <nanobind/stl/array.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "bindings/batch.hpp"

namespace jw {

using Triple = std::array<double, 3>;
using PointRow = std::tuple<int, Triple>;  // axis, location

inline Point to_point(const PointRow& row) { return {std::get<0>(row), Vec3<double>::load(std::get<1>(row).data())}; }

using InertiaRow = std::array<double, 10>;  // mass, its centre, and about that xx yy zz xy xz yz

inline Inertia to_inertia(const InertiaRow& i) {
  return {i[0], {i[1], i[2], i[3]}, {i[4], i[5], i[6], i[7], i[8], i[9]}};
}

inline const Frame& frame_at(const Tree& tree, int index) {
  require_index(index, tree.frames.size(), "frame");
  return tree.frames[index];
}

// Lets None through to Array, whose error says what was expected.
inline constexpr auto kArray = nb::arg().none();
inline constexpr auto kOther = nb::arg();

void bind_numerics(nb::module_& module);
void bind_poses(nb::module_& module);
nb::class_<Tree> bind_model(nb::module_& module);
void bind_muscles(nb::module_& module);
void bind_kinematics(nb::class_<Tree>& tree);
void bind_dynamics(nb::class_<Tree>& tree);
void bind_simulation(nb::module_& module);
void bind_markers(nb::module_& module);
void bind_collision(nb::module_& module);
void bind_differential(nb::module_& module);
void bind_retarget(nb::module_& module);
void bind_timing(nb::module_& module);

}  // namespace jw
