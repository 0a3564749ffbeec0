// Inverse dynamics by the recursive Newton-Euler method, and the same equations as a linear map of the
// inertias.
#pragma once

#include <span>

#include "kinematics/poses.hpp"

namespace jw {

// Where a load acts. Its numbers come with each sample: force, torque and point.
struct LoadSite {
  Frame frame;
  bool in_body_axes;  // For force and torque.
  bool point_in_body;
};
inline constexpr int kLoadSize = 9;

// The wrench that gives an axis's own mass its acceleration.
template <class T>
JW_INLINE Six<T> inertial_wrench(const Inertia& inertia, const Pose<T>& X, const Six<T>& velocity,
                                 const Six<T>& acceleration) noexcept {
  const Vec3<T> centre = X * inertia.centre;
  const Vec3<T> force = add_cross(acceleration.at(centre), velocity.angular, velocity.at(centre)) * inertia.mass;
  const Vec3<T> spin = transpose_times(X.R, velocity.angular), spin_rate = transpose_times(X.R, acceleration.angular);
  const Vec3<T> torque = add_cross(inertia.about_centre * spin_rate, spin, inertia.about_centre * spin);
  return {force, add_cross(X.R * torque, centre, force)};
}

template <class T>
void inverse_dynamics(const Tree& tree, State<T>& state, const T* q, const T* v, const T* a,
                      const Vec3<double>& gravity, std::span<const LoadSite> sites, const T* loads, T* tau) noexcept {
  place_all(tree, state, q);
  move_all(tree, state, v, a, gravity);
  state.wrench[0] = Six<T>::zero();
  for (int k = 1; k < count_of(tree.axes); ++k) {
    const Inertia& inertia = tree.axes[k].inertia;
    state.wrench[k] = inertia.is_zero()
                          ? Six<T>::zero()
                          : inertial_wrench(inertia, state.pose[k], state.velocity[k], state.acceleration[k]);
  }
  for (const LoadSite& site : sites) {
    const Pose<T> X_WF = state.pose[site.frame.axis] * site.frame.placement;
    Vec3<T> force = Vec3<T>::load(loads), torque = Vec3<T>::load(loads + 3), point = Vec3<T>::load(loads + 6);
    if (site.in_body_axes) force = X_WF.R * force, torque = X_WF.R * torque;
    if (site.point_in_body) point = X_WF * point;
    state.wrench[site.frame.axis] += Six<T>{-force, -add_cross(torque, point, force)};
    loads += kLoadSize;
  }
  std::ranges::fill(state.graph.force, T(0.0));
  for (int k = count_of(tree.axes) - 1; k > 0; --k) {
    state.graph.force[tree.axes[k].node] += dot(state.twist[k], state.wrench[k]);
    state.wrench[tree.axes[k].parent] += state.wrench[k];
  }
  state.graph.reduce_forces(tree.graph);
  std::copy_n(state.graph.force.begin(), tree.nv, tau);
}

// A body's parameters, about its frame's origin and in its axes: m, m cx, m cy, m cz, xx, xy, yy, xz, yz, zz.
inline constexpr int kBodyParameters = 10;

// Writes (nv, bodies * 10), in rows. The bodies are the tree's first frames.
template <class T>
void inertial_regressor(const Tree& tree, State<T>& state, const T* q, const T* v, const T* a, int bodies,
                        T* regressor) noexcept {
  place_all(tree, state, q);
  move_all(tree, state, v, a, tree.gravity);
  scale_twists(tree, state);
  const int width = bodies * kBodyParameters;
  std::fill_n(regressor, tree.nv * width, T(0.0));
  for (int body = 0; body < bodies; ++body) {
    const int k = tree.frames[body].axis;
    const Pose<T> X = state.pose[k] * tree.frames[body].placement;
    const auto local = [&](const Vec3<T>& vector) { return transpose_times(X.R, vector); };
    const Six<T>&velocity = state.velocity[k], &acceleration = state.acceleration[k];
    const Vec3<T> spin = local(velocity.angular), spin_rate = local(acceleration.angular);
    const Vec3<T> linear = local(add_cross(acceleration.at(X.p), velocity.angular, velocity.at(X.p)));
    for_terms_above(tree, k, [&](int t) {
      // The power of the Newton-Euler wrench on the twist (u, r), sorted by parameter.
      const Vec3<T> u = local(state.term_twist[t].at(X.p)), r = local(state.term_twist[t].angular);
      const Vec3<T> moment = cross(u, spin_rate) + cross(cross(u, spin), spin) + cross(linear, r), s = cross(r, spin);
      const auto entry = [&](int i, int j) { return r[i] * spin_rate[j] + s[i] * spin[j]; };
      const T columns[kBodyParameters] = {dot(u, linear),
                                          moment.x,
                                          moment.y,
                                          moment.z,
                                          entry(0, 0),
                                          entry(0, 1) + entry(1, 0),
                                          entry(1, 1),
                                          entry(0, 2) + entry(2, 0),
                                          entry(1, 2) + entry(2, 1),
                                          entry(2, 2)};
      T* const row = regressor + tree.terms[t].coordinate * width + body * kBodyParameters;
      for (int i = 0; i < kBodyParameters; ++i) row[i] += columns[i];
    });
  }
}

}  // namespace jw
