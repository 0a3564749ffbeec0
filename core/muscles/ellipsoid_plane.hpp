// The plane in which a path goes over an ellipsoid. OpenSim wraps along a plane section, not along a geodesic.
#pragma once

#include "muscles/slopes.hpp"
#include "muscles/surface.hpp"

namespace jw::wrapping {

// The nearest point of an ellipsoid, or of its section by the principal plane across `flattened`. It is
// r^2 p / (r^2 + t), with t found by Newton's method from below.
template <class T>
Vec3<T> closest_point(const Vec3<T>& point, const Vec3<double>& radii, int flattened = -1) noexcept {
  double least = kInfinity, excess[3], start = -kInfinity;  // The unknown is t + least^2, which avoids cancellation.
  for (int i = 0; i < 3; ++i) least = i == flattened ? least : min(least, radii[i]);
  T pull[3];
  for (int i = 0; i < 3; ++i) {
    const double tiny = 1e-12 * radii[i];
    pull[i] = i == flattened ? T(0.0) : (abs(primal(point[i])) > tiny ? point[i] : T(tiny)) * radii[i];
    excess[i] = i == flattened ? 1.0 : radii[i] * radii[i] - least * least;
    start = max(start, abs(primal(pull[i])) - excess[i]);
  }
  const auto newton = [&]<class S>(const S(&pulls)[3], double shift) {
    S surplus(-1.0), slope(0.0);
    for (int i = 0; i < 3; ++i) {
      const double inverse = 1 / (excess[i] + shift);
      const S square = pulls[i] * pulls[i] * (inverse * inverse);
      surplus += square, slope += square * (2 * inverse);
    }
    return surplus / slope;
  };
  const double plain[3] = {primal(pull[0]), primal(pull[1]), primal(pull[2])};
  for (int iteration = 0; iteration < 100; ++iteration) {
    const double step = newton(plain, start);
    start += step;
    if (!(step > 1e-8 * start)) break;
  }
  const T shift = newton(pull, start) + start;  // The last step carries the derivatives.
  const auto along = [&](int i) { return pull[i] * radii[i] / (shift + excess[i]); };
  return {along(0), along(1), along(2)};
}

// The surface point that fixes the plane, for a line that enters and leaves the ellipsoid at these points.
template <class T>
Vec3<T> point_of_plane(const WrapSurface& surface, const Vec3<T>& enters, const Vec3<T>& leaves) noexcept {
  // The hybrid method blends two choices by the cosine between the line and the nearest principal axis.
  constexpr double kAllFan = 0.7073, kAllAxial = 0.9;
  constexpr double kFade = 0.3;  // The axial choice fades out over this share of the chord, at each end.
  constexpr int kBlades = 300;
  const Vec3<double>& radii = surface.size;
  const Vec3<T> chord = leaves - enters, middle = (enters + leaves) * 0.5;
  int axis = 0;
  for (int i : {1, 2}) axis = abs(primal(chord[i])) > abs(primal(chord[axis])) ? i : axis;
  const T cosine = magnitude(chord[axis]) / length_of(chord), crossing = -enters[axis] / chord[axis];
  const bool is_hybrid = surface.method == PlaneMethod::kHybrid;
  T axial_share = clamped((cosine - kAllFan) * (1 / (kAllAxial - kAllFan)), 0, kInfinity);
  if (is_hybrid) axial_share = axial_share * clamped((0.5 - magnitude(crossing - 0.5)) * (1 / kFade), 0, 1);
  axial_share = clamped(axial_share, 0, 1);

  // Axial: nearest to where the line crosses the principal plane that it is most square to.
  Vec3<T> point = surface.method == PlaneMethod::kMidpoint ? closest_point(middle, radii)
                                                           : closest_point(enters + chord * crossing, radii, axis);
  if (is_hybrid && primal(axial_share) < 1) {  // Fan: the mean direction from the chord to the surface.
    Vec3<T> sum = Vec3<T>::zero();
    for (int blade = 1; blade < kBlades - 1; ++blade) {
      const Vec3<T> sample = enters + chord * (double(blade) / kBlades);
      sum += direction_of(closest_point(sample, radii) - sample);
    }
    const Vec3<T> fan = closest_point(middle + direction_of(sum) * ((radii.x + radii.y + radii.z) / 3), radii);
    point = closest_point(point * axial_share + fan * (1.0 - axial_share), radii);
  }
  if (const WrapSide side = surface.side; side && !side.holds(point)) {
    part(point, side.axis) = -axial_share * point[side.axis];
    point = closest_point(point, radii, primal(axial_share) > 0 ? -1 : side.axis);
  }
  return point;
}

}  // namespace jw::wrapping
