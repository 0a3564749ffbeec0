// Questions about two shapes in the world. Only the first may be a half-space.
// A `hint` is the normal, in the first shape, that the last question about the pair found, or zero. It saves time.
#pragma once

#include "collision/epa.hpp"

namespace jw {

struct Placed {
  const Convex* shape;
  Pose<double> pose;
  Vector centre;  // Of the shape's bounding ball.
};

// In the world frame.
struct Proximity {
  int pair;                    // Its index in the scene; -1 for none.
  double distance;             // Negative where they overlap: minus the shortest translation that parts them.
  Vector on_first, on_second;  // on_second - on_first = distance * normal
  Vector normal;               // Moving the second shape along it increases the distance.
};

// The broad phase. False only if the shapes are more than `cutoff` apart.
JW_INLINE bool balls_are_within(const Placed& a, const Placed& b, double cutoff) noexcept {
  const Vector between = b.centre - a.centre;
  const double reach = a.shape->radius + b.shape->radius + cutoff;
  return dot(between, between) <= reach * reach;
}

// The first shape's own box against the second's ball, which is sharpest if the first is the larger.
Separation rough_separation(const Placed& a, const Placed& b) noexcept;

// One whose gap exceeds `floor` by at least half of what the distance does, where that is positive. With a mesh, its
// normal is zero.
Separation fair_separation(const Placed& a, const Placed& b, double floor, Polytope& polytope,
                           Vector* hint = nullptr) noexcept;

bool are_within(const Placed& a, const Placed& b, double margin, Polytope& polytope) noexcept;

double signed_distance(const Placed& a, const Placed& b, Polytope& polytope) noexcept;

// Fills in all of `found` but its pair, unless the distance is `cutoff` or more.
bool measure(const Placed& a, const Placed& b, double cutoff, Polytope& polytope, Proximity& found,
             Vector* hint = nullptr) noexcept;

}  // namespace jw
