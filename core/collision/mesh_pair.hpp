// Questions about two shapes of which one or both are meshes, and neither is a half-space. As in pair.hpp.
//
// The distance is the least of any triangle's. A shape that is wholly inside a closed mesh has it negated.
#pragma once

#include "collision/pair.hpp"

namespace jw {

JW_INLINE bool has_mesh(const Placed& a, const Placed& b) noexcept {
  return (a.shape->mesh || b.shape->mesh) && a.shape->form != Form::kHalfSpace;
}

bool meshes_are_within(const Placed& a, const Placed& b, double margin, Polytope& polytope) noexcept;

bool measure_meshes(const Placed& a, const Placed& b, double cutoff, Polytope& polytope, Proximity& found) noexcept;

// The gap of `fair_separation`. No one plane parts the two.
double fair_gap_of_meshes(const Placed& a, const Placed& b, double floor, Polytope& polytope) noexcept;

}  // namespace jw
