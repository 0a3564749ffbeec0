// Motion on the space of configurations, which is curved where a joint has a quaternion.
#pragma once

#include "model/tree.hpp"
#include "numerics/lie.hpp"

namespace jw {

// Where q arrives after moving at `step` for unit time. `result` may be q itself.
template <class T>
void integrate(const Tree& tree, const T* q, const T* step, T* result) noexcept {
  for (int i = 0; i < tree.nv; ++i) {
    if (const int at = tree.position[i]; at >= 0) result[at] = q[at] + step[i];
  }
  for (const auto& joint : tree.quaternion_joints) {
    const int skip = joint.is_free ? 3 : 0;
    const auto rotation = Quaternion<T>::load(q + joint.q + skip);
    if (joint.is_free) {
      const Vec3<T> moved = to_matrix(rotation) * exp_translation(Six<T>::load(step + joint.v));
      (Vec3<T>::load(q + joint.q) + moved).store(result + joint.q);
    }
    (rotation * exp_rotation(Vec3<T>::load(step + joint.v + skip))).normalized().store(result + joint.q + skip);
  }
}

// The step that integrate() needs to go from `from` to `to`.
template <class T>
void difference(const Tree& tree, const T* from, const T* to, T* step) noexcept {
  for (int i = 0; i < tree.nv; ++i) {
    if (const int at = tree.position[i]; at >= 0) step[i] = to[at] - from[at];
  }
  for (const auto& joint : tree.quaternion_joints) {
    const int at = joint.q + (joint.is_free ? 3 : 0);
    const Quaternion<T> start = Quaternion<T>::load(from + at);
    const Quaternion<T> turn = start.conjugate() * Quaternion<T>::load(to + at);
    if (joint.is_free) {
      const Vec3<T> moved = Vec3<T>::load(to + joint.q) - Vec3<T>::load(from + joint.q);
      log_motion(turn, transpose_times(to_matrix(start), moved)).store(step + joint.v);
    } else {
      log_rotation(turn).store(step + joint.v);
    }
  }
}

// The time derivative of q under the velocity v.
template <class T>
void position_rates(const Tree& tree, const T* q, const T* v, T* rates) noexcept {
  for (int i = 0; i < tree.nv; ++i) {
    if (const int at = tree.position[i]; at >= 0) rates[at] = v[i];
  }
  for (const auto& joint : tree.quaternion_joints) {
    const int skip = joint.is_free ? 3 : 0;
    const auto rotation = Quaternion<T>::load(q + joint.q + skip);
    if (joint.is_free) (to_matrix(rotation) * Vec3<T>::load(v + joint.v)).store(rates + joint.q);
    (rotation * Quaternion<T>{Vec3<T>::load(v + joint.v + skip) * 0.5, T(0.0)}).store(rates + joint.q + skip);
  }
}

}  // namespace jw
