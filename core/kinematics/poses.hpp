// Poses, velocities and accelerations of the axes, all in the world frame.
#pragma once

#include <vector>

#include "model/tree.hpp"
#include "numerics/lie.hpp"

namespace jw {

// One sample's workspace.
template <class T>
struct State {
  GraphState<T> graph;
  std::vector<Pose<T>> pose;  // X_WA of each axis
  std::vector<Six<T>> twist;  // S: the axis's motion at unit speed
  std::vector<Six<T>> velocity, acceleration, wrench;
  std::vector<Composite<T>> composite;
  std::vector<Six<T>> term_twist;  // S times the term's entry of G
  std::vector<SinCos<T>> turn;
  std::vector<int> path;

  void resize(const Tree& tree) {
    graph.resize(tree.graph);
    pose.assign(tree.axes.size(), Pose<T>::identity());
    for (auto* sixes : {&twist, &velocity, &acceleration, &wrench}) sixes->assign(tree.axes.size(), Six<T>::zero());
    composite.resize(tree.axes.size());
    term_twist.resize(tree.terms.size());
    turn.resize(tree.axes.size()), path.resize(tree.axes.size());
  }
};

template <class T>
JW_INLINE void evaluate_graph(const Tree& tree, State<T>& state, const T* q) noexcept {
  for (int i = 0; i < tree.nv; ++i) {
    if (tree.position[i] >= 0) state.graph.value[i] = q[tree.position[i]];
  }
  state.graph.evaluate(tree.graph);
}

// Needs the graph's values and the parent's pose.
template <class T>
JW_INLINE void place_axis(const Tree& tree, State<T>& state, const T* q, int k) noexcept {
  const Axis& axis = tree.axes[k];
  Pose<T>& X = state.pose[k];
  if (axis.motion == Motion::kTurn) {
    const auto [sin, cos] = sincos(state.graph.value[axis.node]);
    const Pose<T>& X_WP = state.pose[axis.parent];
    const Vec3<T> x = X_WP.R * axis.placement.R.x, y = X_WP.R * axis.placement.R.y;
    X.R.x = x * cos + y * sin, X.R.y = y * cos - x * sin;
    const Vec3<T> z = X.R.z = X_WP.R * axis.placement.R.z, p = X.p = X_WP * axis.placement.p;
    state.twist[k] = {cross(p, z), z};
    return;
  }
  X = state.pose[axis.parent] * axis.placement;
  if (axis.motion == Motion::kSlide) {
    X.p += X.R.z * state.graph.value[axis.node];
  } else if (axis.motion != Motion::kNone) {
    const T* own = q + tree.quaternion_start[axis.node];
    if (axis.motion == Motion::kFree) X.p = X * Vec3<T>::load(own), own += 3;
    X.R = X.R * to_matrix(Quaternion<T>::load(own));
  }
  const Vec3<T> direction = X.R.column(axis.component % 3);
  state.twist[k] = axis.component < 3 ? Six<T>{direction, Vec3<T>::zero()} : Six<T>{cross(X.p, direction), direction};
}

template <class T>
void place_all(const Tree& tree, State<T>& state, const T* q) noexcept {
  evaluate_graph(tree, state, q);
  for (int k = 1; k < count_of(tree.axes); ++k) place_axis(tree, state, q, k);
}

// Places only the axes between the world and a frame, and returns the frame's pose.
template <class T>
Pose<T> place_frame(const Tree& tree, State<T>& state, const T* q, const Frame& frame) noexcept {
  evaluate_graph(tree, state, q);
  int depth = 0;
  for (int k = frame.axis; k > 0; k = tree.axes[k].parent) state.path[depth++] = k;
  while (depth > 0) place_axis(tree, state, q, state.path[--depth]);
  return state.pose[frame.axis] * frame.placement;
}

// Spatial velocities and accelerations, after place_all. Gravity enters as an upward acceleration of the
// world.
template <class T>
void move_all(const Tree& tree, State<T>& state, const T* v, const T* a, const Vec3<double>& gravity) noexcept {
  for (int i = 0; i < tree.nv; ++i) state.graph.rate[i] = v[i], state.graph.acceleration[i] = a[i];
  state.graph.propagate_motion(tree.graph);
  state.acceleration[0].linear = {T(-gravity.x), T(-gravity.y), T(-gravity.z)};
  for (int k = 1; k < count_of(tree.axes); ++k) {
    const Axis& axis = tree.axes[k];
    const Six<T>&S = state.twist[k], &sweep = state.velocity[axis.carrier];
    const Six<T> own = S * state.graph.rate[axis.node];
    const Six<T> driven = state.acceleration[axis.parent] + S * state.graph.acceleration[axis.node];
    state.acceleration[k] = {add_cross(add_cross(driven.linear, sweep.angular, own.linear), sweep.linear, own.angular),
                             add_cross(driven.angular, sweep.angular, own.angular)};
    state.velocity[k] = state.velocity[axis.parent] + own;
  }
}

// Fills term_twist, after place_all.
template <class T>
void scale_twists(const Tree& tree, State<T>& state) noexcept {
  state.graph.find_gradients(tree.graph);
  for (int t = 0; t < count_of(tree.terms); ++t) {
    state.term_twist[t] = state.twist[tree.terms[t].axis] * state.graph.gradient[tree.terms[t].entry];
  }
}

// Calls visit(t) for each term that moves an axis.
template <class F>
JW_INLINE void for_terms_above(const Tree& tree, int axis, F&& visit) {
  for (int k = axis; k > 0; k = tree.axes[k].parent) {
    for (int t = tree.axes[k].first_term; t < tree.axes[k].end_term; ++t) visit(t);
  }
}

}  // namespace jw
