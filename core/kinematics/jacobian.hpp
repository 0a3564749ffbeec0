// The Jacobian of a frame.
#pragma once

#include "kinematics/poses.hpp"

namespace jw {

enum class Reference {
  kWorldAligned,  // At the frame's origin, in world axes.
  kSpatial,       // At the world's origin, in world axes.
  kBody,          // At the frame's origin, in its own axes.
};

// A spatial twist, as the given reference of the frame at X_WF sees it.
template <class T>
JW_INLINE Six<T> in_form(Six<T> S, const Pose<T>& X_WF, Reference reference) noexcept {
  if (reference != Reference::kSpatial) S.linear = S.at(X_WF.p);
  if (reference == Reference::kBody) S = {transpose_times(X_WF.R, S.linear), transpose_times(X_WF.R, S.angular)};
  return S;
}

// Writes (6, nv), in rows.
template <class T>
void frame_jacobian(const Tree& tree, State<T>& state, const T* q, const Frame& frame, Reference reference,
                    T* jacobian) noexcept {
  const Pose<T> X_WF = place_frame(tree, state, q, frame);
  state.graph.find_gradients(tree.graph);
  std::fill_n(jacobian, 6 * tree.nv, T(0.0));
  for_terms_above(tree, frame.axis, [&](int t) {
    const Tree::Term& term = tree.terms[t];
    const Six<T> S = in_form(state.twist[term.axis] * state.graph.gradient[term.entry], X_WF, reference);
    T* const column = jacobian + term.coordinate;
    for (int i = 0; i < 3; ++i) column[i * tree.nv] += S.linear[i], column[(i + 3) * tree.nv] += S.angular[i];
  });
}

}  // namespace jw
