// The recursive Newton-Euler method in each axis's own frame. It needs no poses in the world, and so a third less
// arithmetic, but serves only hinges and sliders without loads.
#pragma once

#include "kinematics/poses.hpp"

namespace jw {

// The state's `velocity` and `acceleration` are of each axis's origin, the latter a point's and not a spatial one.
template <class T>
void inverse_dynamics_local(const Tree& tree, State<T>& state, const T* q, const T* v, const T* a, T* tau) noexcept {
  GraphState<T>& graph = state.graph;
  const int count = count_of(tree.axes);
  evaluate_graph(tree, state, q);
  for (int i = 0; i < tree.nv; ++i) graph.rate[i] = v[i], graph.acceleration[i] = a[i];
  graph.propagate_motion(tree.graph);
  for (int k = 1; k < count; ++k) {
    if (tree.axes[k].motion == Motion::kTurn) state.turn[k] = sincos(graph.value[tree.axes[k].node]);
  }
  state.acceleration[0].linear = -spread<T>(tree.gravity);
  for (int k = 1; k < count; ++k) {
    const Axis& axis = tree.axes[k];
    const T &rate = graph.rate[axis.node], &gain = graph.acceleration[axis.node];
    const Vec3<T>& above = state.velocity[axis.parent].angular;
    const Six<T>& moved = state.acceleration[axis.parent];
    const auto at = [](const Vec3<T>& linear, const Vec3<T>& spin, const Vec3<T>& spin_rate, const Vec3<T>& p) {
      return add_cross(add_cross(linear, spin_rate, p), spin, cross(spin, p));
    };
    const Mat3<double>& R = axis.placement.R;
    Vec3<T> linear = transpose_times(R, at(moved.linear, above, moved.angular, spread<T>(axis.placement.p)));
    Vec3<T> spin = transpose_times(R, above), spin_rate = transpose_times(R, moved.angular);
    if (axis.motion == Motion::kTurn) {
      const SinCos<T>& turn = state.turn[k];
      const auto inward = [&](Vec3<T>& u) {
        u = {turn.cos * u.x + turn.sin * u.y, turn.cos * u.y - turn.sin * u.x, u.z};
      };
      inward(linear), inward(spin), inward(spin_rate);
      spin_rate = {spin_rate.x + spin.y * rate, spin_rate.y - spin.x * rate, spin_rate.z + gain};
      spin.z += rate;
    } else {
      linear = at(linear, spin, spin_rate, {T(0.0), T(0.0), graph.value[axis.node]});
      linear += Vec3<T>{2.0 * spin.y * rate, -2.0 * spin.x * rate, gain};
    }
    state.velocity[k].angular = spin, state.acceleration[k] = {linear, spin_rate};
    const Inertia& inertia = axis.inertia;
    if (inertia.is_zero()) {
      state.wrench[k] = Six<T>::zero();
      continue;
    }
    const Vec3<T> centre = spread<T>(inertia.centre), force = at(linear, spin, spin_rate, centre) * inertia.mass;
    const Vec3<T> torque = add_cross(inertia.about_centre * spin_rate, spin, inertia.about_centre * spin);
    state.wrench[k] = {force, add_cross(torque, centre, force)};
  }
  std::ranges::fill(graph.force, T(0.0));
  for (int k = count - 1; k > 0; --k) {
    const Axis& axis = tree.axes[k];
    Vec3<T> force = state.wrench[k].linear, torque = state.wrench[k].angular;
    graph.force[axis.node] += axis.motion == Motion::kTurn ? torque.z : force.z;
    if (axis.parent == 0) continue;
    if (axis.motion == Motion::kTurn) {
      const SinCos<T>& turn = state.turn[k];
      const auto outward = [&](Vec3<T>& u) {
        u = {turn.cos * u.x - turn.sin * u.y, turn.cos * u.y + turn.sin * u.x, u.z};
      };
      outward(force), outward(torque);
    } else {
      torque.x -= graph.value[axis.node] * force.y, torque.y += graph.value[axis.node] * force.x;
    }
    force = axis.placement.R * force;
    state.wrench[axis.parent] +=
        Six<T>{force, add_cross(axis.placement.R * torque, spread<T>(axis.placement.p), force)};
  }
  graph.reduce_forces(tree.graph);
  std::copy_n(graph.force.begin(), tree.nv, tau);
}

}  // namespace jw
