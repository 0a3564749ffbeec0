// The mass matrix by the composite-body recursion, and forward dynamics through its factorisation.
#pragma once

#include "dynamics/inverse.hpp"

namespace jw {

// Sets the pattern's entries of `matrix` to twist(i) . wrench_of(j), summed over terms j and the terms i
// above them. With the momentum of all that j moves as its wrench, that is G^T M G.
template <class T, class F>
JW_INLINE void assemble(const Tree& tree, const State<T>& state, const Pattern& pattern, T* matrix,
                        F&& wrench_of) noexcept {
  for (int slot : pattern.slots()) matrix[slot] = T(0.0);
  for (int t = 0; t < count_of(tree.terms); ++t) {
    const Six<T> wrench = wrench_of(tree.terms[t].axis, state.term_twist[t]);
    for (int p = tree.first_pair[t], end = tree.first_pair[t + 1]; p < end; ++p) {
      const Tree::Pair& pair = tree.pairs[p];
      matrix[pair.slot] += dot(state.term_twist[pair.term], wrench) * pair.factor;
    }
  }
}

template <class T>
JW_INLINE Composite<T> in_world(const Inertia& inertia, const Pose<T>& X) noexcept {
  Composite<T> result = Composite<T>::of_point(T(inertia.mass), X * inertia.centre);
  const Vec3<T> x{X.R.x.x, X.R.y.x, X.R.z.x}, y{X.R.x.y, X.R.y.y, X.R.z.y}, z{X.R.x.z, X.R.y.z, X.R.z.z};
  const Vec3<T> Ix = inertia.about_centre * x, Iy = inertia.about_centre * y, Iz = inertia.about_centre * z;
  result.inertia += Symmetric3<T>{dot(x, Ix), dot(y, Iy), dot(z, Iz), dot(x, Iy), dot(x, Iz), dot(y, Iz)};
  return result;
}

// Fills the entries of tree.pattern, after place_all.
template <class T>
void mass_triangle(const Tree& tree, State<T>& state, T* triangle) noexcept {
  scale_twists(tree, state);
  for (int k = 0; k < count_of(tree.axes); ++k) {
    const Inertia& inertia = tree.axes[k].inertia;
    state.composite[k] = inertia.is_zero() ? Composite<T>::zero() : in_world(inertia, state.pose[k]);
  }
  for (int k = count_of(tree.axes) - 1; k > 0; --k) state.composite[tree.axes[k].parent] += state.composite[k];
  assemble(tree, state, tree.pattern, triangle, [&](int k, const Six<T>& twist) { return state.composite[k] * twist; });
}

// Writes (nv, nv). `triangle` is scratch.
template <class T>
void mass_matrix(const Tree& tree, State<T>& state, const T* q, T* triangle, T* matrix) noexcept {
  place_all(tree, state, q);
  mass_triangle(tree, state, triangle);
  std::fill_n(matrix, tree.nv * tree.nv, T(0.0));
  for (int i = 0; i < tree.nv; ++i) {
    matrix[i * tree.nv + i] = triangle[slot_of(i, i)];
    for (int j : tree.pattern.row(i)) matrix[i * tree.nv + j] = matrix[j * tree.nv + i] = triangle[slot_of(i, j)];
  }
}

// Locked coordinates do not accelerate. Where the mass matrix is singular, `a` is NaN. `triangle` is scratch.
template <class T>
void forward_dynamics(const Tree& tree, State<T>& state, const T* q, const T* v, const T* tau,
                      std::span<const LoadSite> sites, const T* loads, std::span<const int> locked, T* triangle,
                      T* a) noexcept {
  std::fill_n(a, tree.nv, T(0.0));
  inverse_dynamics(tree, state, q, v, a, tree.gravity, sites, loads, a);
  mass_triangle(tree, state, triangle);
  for (int i : locked) triangle[slot_of(i, i)] = T(kPinned);
  // A pivot that is only rounding error on its diagonal entry is a direction without inertia.
  std::vector<T>& diagonal = state.graph.force;
  for (int i = 0; i < tree.nv; ++i) a[i] = tau[i] - a[i], diagonal[i] = triangle[slot_of(i, i)];
  MaskOf<T> regular = tree.pattern.factor(triangle);
  for (int i = 0; i < tree.nv; ++i) regular = regular && diagonal[i] * triangle[slot_of(i, i)] < 1e13;
  tree.pattern.solve(triangle, a);
  for (int i : locked) a[i] = T(0.0);
  for (int i = 0; i < tree.nv; ++i) a[i] = select(regular, a[i], T(kNaN));
}

}  // namespace jw
