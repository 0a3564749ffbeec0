// The distance between two kernels, by the method of Gilbert, Johnson and Keerthi (1988).
//
// It is the distance from the origin to the set of all differences b - a. A simplex of such differences gives an
// upper bound, and the plane that touches the set across the simplex's nearest point gives a lower one.
#pragma once

#include "collision/convex.hpp"

namespace jw {

// The set B - A, in the frame of A.
struct Difference {
  struct Corner {
    Vector w, a;  // w = b - a
  };
  const Convex &a, &b;
  Pose<double> X_AB;

  JW_INLINE Corner least_along(const Vector& direction) const noexcept {
    const Vector on_a = a.farthest(direction);
    return {X_AB * b.farthest(-transpose_times(X_AB.R, direction)) - on_a, on_a};
  }
};

// Up to three corners, none of which can be spared, and the point between them that is nearest to the origin.
class GjkSimplex {
 public:
  Vector nearest;

  // Takes in a corner that lies nearer along `nearest`. False if the origin is then enclosed.
  JW_INLINE bool add(const Difference::Corner& corner) noexcept {
    corners_[size_] = corner;
    const Feature found = size_ == 0   ? Feature{corner.w, 1}
                          : size_ == 1 ? on_edge(1, 0)
                          : size_ == 2 ? on_face(2, 0, 1)
                                       : on_tetrahedron();
    if (!found.members) return false;
    const int count = size_ + 1;
    size_ = 0;
    for (int i = 0; i < count; ++i) corners_[size_] = corners_[i], size_ += found.members >> i & 1;
    nearest = found.point;
    return true;
  }

  // The point of A that belongs to `nearest`.
  Vector on_a() const noexcept {
    const auto &p = corners_[0], &q = corners_[1], &r = corners_[2];
    if (size_ == 1) return p.a;
    const Vector e = q.w - p.w;
    if (size_ == 2) return p.a + (q.a - p.a) * (-dot(p.w, e) / dot(e, e));
    // In a sliver r's weight is inexact. Finding q's from it keeps the error across the sliver, where it is harmless.
    const Vector f = r.w - p.w, n = cross(e, f), to = nearest - p.w;
    const double of_r = std::clamp(dot(n, cross(e, to)) / dot(n, n), 0.0, 1.0);
    const double of_q = std::clamp(dot(to - f * of_r, e) / dot(e, e), 0.0, 1 - of_r);
    return p.a + (q.a - p.a) * of_q + (r.a - p.a) * of_r;
  }

 private:
  struct Feature {
    Vector point;
    int members;  // One bit a corner.
    JW_INLINE void keep_nearer(const Feature& other) noexcept {
      if (!members || dot(other.point, other.point) < dot(point, point)) *this = other;
    }
  };

  // Points come from cross products, so that their direction is exact even when they are very near the origin.
  JW_INLINE Feature on_edge(int i, int j) const noexcept {
    const Vector &p = corners_[i].w, e = corners_[j].w - p;
    const double along = -dot(p, e), squared = dot(e, e);
    if (along <= 0) return {p, 1 << i};
    if (along >= squared) return {corners_[j].w, 1 << j};
    return {cross(e, cross(p, e)) * (1 / squared), 1 << i | 1 << j};
  }

  // Corner i is the newest. The nearest point involves it, but for rounding.
  Feature on_face(int i, int j, int k) const noexcept {
    const Vector &p = corners_[i].w, e = corners_[j].w - p, f = corners_[k].w - p, n = cross(e, f);
    const double squared = dot(n, n), of_k = dot(n, cross(p, e)), of_j = dot(n, cross(f, p));
    const bool is_flat = squared <= 1e-24 * dot(e, e) * dot(f, f);
    if (of_j > 0 && of_k > 0 && !is_flat) {
      return of_j + of_k < squared ? Feature{n * (dot(n, p) / squared), 1 << i | 1 << j | 1 << k} : on_edge(j, k);
    }
    Feature best{Vector::zero(), 0};
    if (of_k <= 0 || is_flat) best = on_edge(i, j);
    if (of_j <= 0 || is_flat) best.keep_nearer(on_edge(i, k));
    return best;
  }

  Feature on_tetrahedron() const noexcept {
    const Vector &p = corners_[3].w, e = corners_[0].w - p, f = corners_[1].w - p, g = corners_[2].w - p;
    const Vector fg = cross(f, g);
    const double volume = dot(e, fg), sign = std::copysign(1.0, -volume);
    const double weight[3] = {sign * dot(p, fg), sign * dot(p, cross(g, e)), sign * dot(p, cross(e, f))};
    bool is_unsure = volume * volume <= 1e-26 * dot(e, e) * dot(f, f) * dot(g, g);
    Feature best{Vector::zero(), 0};
    if (weight[0] > 0 && weight[1] > 0 && weight[2] > 0) {
      if (!is_unsure && weight[0] + weight[1] + weight[2] <= abs(volume)) return best;
      is_unsure = true;
    }
    for (int i = 0; i < 3; ++i) {
      if (weight[i] <= 0 || is_unsure) best.keep_nearer(on_face(3, (i + 1) % 3, (i + 2) % 3));
    }
    return best;
  }

  Difference::Corner corners_[4];
  int size_ = 0;
};

struct Bracket {
  double lower = -kInfinity;  // The kernels are this far apart along `normal`.
  double upper = kInfinity;   // The distance of `simplex.nearest`.
  Vector normal{0, 0, 1};     // From A to B.
  bool overlaps = false;      // Or they touch. The bounds then say nothing of the depth.
  GjkSimplex simplex;
};

inline constexpr double kGapTolerance = 1e-10;  // m

// Narrows the bounds until they meet, or until is_enough(lower, upper). `direction` is a guess at the normal.
template <class F>
JW_INLINE void narrow(const Difference& set, Vector direction, Bracket& bracket, F&& is_enough) noexcept {
  constexpr double kTouching = 1e-9;
  double size = length(direction);
  if (!(size > kTouching)) direction = {0, 0, 1}, size = 1;
  for (int iteration = 0, stalls = 0; iteration < 200 && stalls < 4; ++iteration) {
    const Difference::Corner corner = set.least_along(direction);
    const Vector normal = direction * (1 / size);
    const double lower = dot(normal, corner.w);
    const bool has_met = bracket.upper - lower <= kGapTolerance;
    if (lower > bracket.lower || has_met) bracket.lower = lower, bracket.normal = normal;
    if (has_met || is_enough(bracket.lower, bracket.upper)) return;
    if (!bracket.simplex.add(corner)) {
      bracket.overlaps = true;
      return;
    }
    direction = bracket.simplex.nearest, size = length(direction);
    // A step can turn the direction usefully and yet shorten it by less than rounding.
    stalls += !(size < bracket.upper);
    bracket.upper = size;
    if (!(size > kTouching)) break;
  }
  bracket.overlaps = !(bracket.lower > 0);
}

}  // namespace jw
