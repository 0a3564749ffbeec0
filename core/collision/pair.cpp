#include "collision/pair.hpp"

#include "collision/mesh_pair.hpp"

namespace jw {
namespace {

JW_INLINE bool is_half_space(const Placed& a) noexcept { return a.shape->form == Form::kHalfSpace; }
JW_INLINE double rounding_of(const Placed& a, const Placed& b) noexcept {
  return a.shape->rounding + b.shape->rounding;
}

JW_INLINE Difference difference_of(const Placed& a, const Placed& b) noexcept {
  const Mat3<double>&R = a.pose.R, &S = b.pose.R;
  const Mat3<double> R_AB{transpose_times(R, S.x), transpose_times(R, S.y), transpose_times(R, S.z)};
  return {*a.shape, *b.shape, {R_AB, transpose_times(R, b.pose.p - a.pose.p)}};
}

// From the box round a's kernel to b's centre, in a's axes. Zero if it is inside.
JW_INLINE Vector out_of_box(const Placed& a, const Placed& b) noexcept {
  const Vector p = transpose_times(a.pose.R, b.centre - a.centre), &half = a.shape->half;
  return p - Vector{max(min(p.x, half.x), -half.x), max(min(p.y, half.y), -half.y), max(min(p.z, half.z), -half.z)};
}

JW_INLINE Vector first_guess(const Placed& a, const Placed& b, const Vector* hint = nullptr) noexcept {
  if (hint && dot(*hint, *hint) > 0) return *hint;
  // The small share of the line between the centres counts only where b's centre is in the box.
  return out_of_box(a, b) + transpose_times(a.pose.R, b.centre - a.centre) * 1e-3;
}

void measure_from_plane(const Placed& a, const Placed& b, Proximity& found) noexcept {
  const Vector& normal = found.normal = a.pose.R.z;
  found.on_second = b.pose * b.shape->farthest(-transpose_times(b.pose.R, normal)) - normal * b.shape->rounding;
  found.distance = dot(normal, found.on_second - a.pose.p);
  found.on_first = found.on_second - normal * found.distance;
}

// For kernels that overlap, in the frame of A. Once B is moved just clear along the way out, the nearest points of
// the two are those that lay deepest.
void measure_overlap(Difference set, Polytope& polytope, Proximity& found) noexcept {
  constexpr double kClear = 1e-4;  // m
  const Separation way_out = polytope.least_overlap(set);
  const Vector shift = way_out.normal * (kClear - way_out.gap);
  set.X_AB.p += shift;
  Bracket clear;
  narrow(set, way_out.normal, clear, [](double, double) { return false; });
  found.normal = clear.normal;
  found.distance = clear.lower - dot(clear.normal, shift);
  found.on_first = clear.simplex.on_a();
  found.on_second = found.on_first + clear.simplex.nearest - shift;
}

template <bool kWantsPoints>
JW_INLINE bool measure_below(const Placed& a, const Placed& b, double cutoff, Polytope& polytope, Proximity& found,
                             Vector* hint = nullptr) noexcept {
  if (has_mesh(a, b)) return measure_meshes(a, b, cutoff, polytope, found);
  if (is_half_space(a)) return measure_from_plane(a, b, found), found.distance < cutoff;
  const Difference set = difference_of(a, b);
  const double rounding = rounding_of(a, b);
  Bracket bracket;
  narrow(set, first_guess(a, b, hint), bracket, [&](double lower, double) { return lower - rounding >= cutoff; });
  if (hint) *hint = bracket.normal;
  if (bracket.lower - rounding >= cutoff) return false;
  if (bracket.overlaps) {
    measure_overlap(set, polytope, found);
  } else {
    found.distance = bracket.upper;
    if constexpr (kWantsPoints) {
      found.normal = bracket.normal, found.on_first = bracket.simplex.on_a();
      found.on_second = found.on_first + bracket.simplex.nearest;
    }
  }
  found.distance -= rounding;
  if constexpr (kWantsPoints) {
    found.on_first = a.pose * (found.on_first + found.normal * a.shape->rounding);
    found.on_second = a.pose * (found.on_second - found.normal * b.shape->rounding);
    found.normal = a.pose.R * found.normal;
  }
  return found.distance < cutoff;
}

}  // namespace

Separation rough_separation(const Placed& a, const Placed& b) noexcept {
  if (is_half_space(a)) return {dot(a.pose.R.z, b.centre - a.pose.p) - b.shape->radius, a.pose.R.z};
  const Vector out = out_of_box(a, b);
  const double size = length(out);
  if (size == 0) return {-kInfinity, a.pose.R.z};
  return {size - a.shape->rounding - b.shape->radius, a.pose.R * (out * (1 / size))};
}

Separation fair_separation(const Placed& a, const Placed& b, double floor, Polytope& polytope, Vector* hint) noexcept {
  if (has_mesh(a, b)) return {fair_gap_of_meshes(a, b, floor, polytope), Vector::zero()};
  if (is_half_space(a)) {
    Proximity found;
    measure_from_plane(a, b, found);
    return {found.distance, found.normal};
  }
  const Difference set = difference_of(a, b);
  const double rounding = rounding_of(a, b), least = floor + rounding;
  Bracket bracket;
  narrow(set, first_guess(a, b, hint), bracket,
         [&](double lower, double upper) { return 2 * lower > upper + least && lower > 0; });
  if (hint) *hint = bracket.normal;
  const Separation kernels = bracket.overlaps ? polytope.least_overlap(set) : Separation{bracket.lower, bracket.normal};
  return {kernels.gap - rounding, a.pose.R * kernels.normal};
}

bool are_within(const Placed& a, const Placed& b, double margin, Polytope& polytope) noexcept {
  if (has_mesh(a, b)) return meshes_are_within(a, b, margin, polytope);
  const double most = margin + rounding_of(a, b);
  if (is_half_space(a) || most < 0) return signed_distance(a, b, polytope) <= margin;
  Bracket bracket;
  narrow(difference_of(a, b), first_guess(a, b), bracket,
         [&](double lower, double upper) { return lower > most || upper <= most; });
  return bracket.overlaps || bracket.upper <= most;
}

double signed_distance(const Placed& a, const Placed& b, Polytope& polytope) noexcept {
  Proximity found;
  found.distance = kNaN;
  measure_below<false>(a, b, kInfinity, polytope, found);
  return found.distance;
}

bool measure(const Placed& a, const Placed& b, double cutoff, Polytope& polytope, Proximity& found,
             Vector* hint) noexcept {
  return measure_below<true>(a, b, cutoff, polytope, found, hint);
}

}  // namespace jw
