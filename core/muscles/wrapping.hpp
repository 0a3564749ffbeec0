// One straight stretch of a path over one surface, in the surface's frame.
//
// Whether it wraps, and which way round, is decided as in OpenSim, since models were tuned against those choices.
// These kernels branch on the sample, so T is double or Slopes, never a Pack.
#pragma once

#include <numbers>
#include <optional>

#include "muscles/ellipsoid_plane.hpp"

namespace jw::wrapping {

template <class T>
using Touch = std::optional<WrapContact<T>>;

// How a string from a to b goes round a circle in the x-y plane.
template <class T>
struct Arc {
  Vec3<T> first, last;  // Unit vectors to the tangent points.
  T before, after;      // The flat lengths of the straight parts.

  Arc(const Vec3<T>& a, const Vec3<T>& b, const T& radius, int sense) noexcept {
    const auto tangent = [&](const Vec3<T>& p, double turn, T& straight) {
      const T square = p.x * p.x + p.y * p.y;
      straight = root(square - radius * radius);
      return (flat(p) * radius + Vec3<T>{-p.y, p.x, T(0.0)} * (straight * turn)) * (T(1.0) / square);
    };
    first = tangent(a, sense, before), last = tangent(b, -sense, after);
  }

  T sweep(int sense) const noexcept {
    const T angle = angle_of(dot(first, last), cross(first, last).z * double(sense));
    return primal(angle) < -1e-7 ? angle + 2 * std::numbers::pi : magnitude(angle);
  }
};

// Over an ellipsoid, in the plane through a, b and `via`, on its side. The points are divided by the radii, which
// makes the section a circle.
template <class T>
Touch<T> over_section(const Vec3<T>& a, const Vec3<T>& b, const Vec3<T>& via, const Vec3<double>& radii) noexcept {
  const Vec3<T> x = direction_of(b - a), across = via - a - x * dot(via - a, x);
  if (!(primal(length_of(across)) > 1e-12)) return {};
  const Vec3<T> y = direction_of(across), centre = a - x * dot(a, x) - y * dot(a, y);
  const T radius = root(1.0 - dot(centre, centre)), zero(0.0);
  const Arc<T> arc({dot(a, x), dot(a, y), zero}, {dot(b, x), dot(b, y), zero}, radius, -1);
  const auto stretched = [&](const Vec3<T>& v) { return Vec3<T>{v.x * radii.x, v.y * radii.y, v.z * radii.z}; };
  const Vec3<T> outward = x * arc.first.x + y * arc.first.y, onward = x * arc.first.y - y * arc.first.x;

  constexpr int kPanels = 8;  // Of three-point Gauss quadrature.
  constexpr double kNodes[3][2] = {{-0.3872983346207417, 5. / 18}, {0, 8. / 18}, {0.3872983346207417, 5. / 18}};
  const T step = arc.sweep(-1) * (1.0 / kPanels);
  T speeds(0.0);
  for (int panel = 0; panel < kPanels; ++panel) {
    for (const auto& [offset, weight] : kNodes) {
      const auto [sin, cos] = sincos(step * (panel + 0.5 + offset));
      speeds += length_of(stretched(onward * cos - outward * sin)) * weight;
    }
  }
  return WrapContact<T>{stretched(centre + outward * radius),
                        stretched(centre + (x * arc.last.x + y * arc.last.y) * radius), radius * step * speeds};
}

template <class T>
Touch<T> over_ellipsoid(const WrapSurface& surface, const Vec3<T>& a, const Vec3<T>& b) noexcept {
  const Vec3<double>& radii = surface.size;
  const auto shrunk = [&](const Vec3<T>& v) { return Vec3<T>{v.x / radii.x, v.y / radii.y, v.z / radii.z}; };
  const Vec3<T> from = shrunk(a), to = shrunk(b), step = to - from;
  const T square = dot(step, step), middle = -dot(from, step) / square;
  const T half = root(middle * middle - (dot(from, from) - 1.0) / square);
  if (!(primal(half) > 0 && primal(middle - half) > 0 && primal(middle + half) < 1)) return {};
  if (surface.shape == WrapShape::kEllipsoid) {
    const Vec3<T> via = point_of_plane(surface, a + (b - a) * (middle - half), a + (b - a) * (middle + half));
    return over_section(from, to, shrunk(via), radii);
  }
  Vec3<T> bulge = a + (b - a) * middle;
  if (!(primal(length_of(bulge)) > 1e-9)) {
    int axis = 0;
    for (int i : {1, 2}) axis = abs(primal(step[i])) < abs(primal(step[axis])) ? i : axis;
    part(bulge, axis) = T(1.0);
  }
  const WrapSide side = surface.side;
  const bool is_allowed = !side || side.holds(bulge) || (side.holds(a) && side.holds(b));
  return over_section(from, to, direction_of(is_allowed ? bulge : -bulge), radii);
}

// OpenSim puts a lone cylinder's tangent points in the plane through a, b and an apex between them.
template <class T>
void slide_into_plane(const Vec3<T>& a, const Vec3<T>& b, double radius, bool is_far,
                      WrapContact<T>& contact) noexcept {
  const T reach = length_of(flat(a)), zero(0.0);
  const Vec3<T> between = a + (b - a) * (reach / (reach + length_of(flat(b)))), on_axis{zero, zero, between.z};
  const Vec3<T> across = cross(a - on_axis, b - on_axis), outward{-across.y, across.x, zero};
  if (!(primal(length_of(outward)) > 1e-14)) return;
  const Vec3<T> apex =
      on_axis + direction_of(outward) * ((primal(dot(outward, between)) > 0) != is_far ? radius : -radius);
  const Vec3<T> normal = cross(a - apex, b - apex);
  const auto slide = [&](Vec3<T>& point, const T& own, const T& other) {
    const T height = a.z + dot(normal, flat(a - point)) / normal.z;
    point.z = abs(primal(height - other)) < abs(primal(own - other)) ? height : own;
  };
  slide(contact.start, a.z, b.z), slide(contact.end, b.z, a.z);
}

template <class T>
Touch<T> over_cylinder(const Vec3<T>& a, const Vec3<T>& b, double radius, double length, WrapSide side,
                       bool alone) noexcept {
  const Vec3<double> from = value_of(a), to = value_of(b), step = to - from;
  const auto square = [](const Vec3<double>& v) { return v.x * v.x + v.y * v.y; };
  if (min(square(from), square(to)) < radius * radius || !(square(step) > 0)) return {};
  const double along = -dot(flat(from), step) / square(step);
  const Vec3<double> nearest = from + step * along;
  bool pierces = square(nearest) < radius * radius && along > 0 && along < 1;
  const int ends = side ? side.holds(from) + side.holds(to) : 2;
  if (ends && !pierces && (ends == 2 || side.holds(nearest))) return {};

  const Arc<double> left(from, to, radius, 1), right(from, to, radius, -1);
  const int tighter = dot(left.first, left.last) >= dot(right.first, right.last) ? 1 : -1;  // By its tangent points.
  int sense = tighter;
  if (side) {
    const int meets = side.holds(left.first) - side.holds(right.first);
    const bool turns_left = side.holds(left.last) || side.holds(left.first);
    sense = meets ? meets : side.holds(right.last) ? -1 : turns_left ? 1 : -tighter;
    pierces = pierces && ends > 0;
  }

  // Unrolled, the shortest path is a straight line, so height is shared out in proportion to the flat lengths.
  const Arc<T> arc(a, b, T(radius), sense);
  const T around = arc.sweep(sense) * radius, slope = (b.z - a.z) / (arc.before + around + arc.after);
  WrapContact<T> contact{arc.first * radius, arc.last * radius, around, pierces};
  contact.start.z = a.z + slope * arc.before, contact.end.z = b.z - slope * arc.after;
  if (alone) slide_into_plane(a, b, radius, sense != tighter, contact);
  if (min(abs(primal(contact.start.z)), abs(primal(contact.end.z))) > length / 2) return {};
  const T rise = contact.end.z - contact.start.z;
  contact.length = root(around * around + rise * rise);
  return contact;
}

// The line's locally closest point to a circle about z, from `start`: project on each in turn.
template <class T>
Vec3<T> passing_point(const Vec3<T>& start, const Vec3<T>& direction, double radius) noexcept {
  Vec3<T> point = start;
  for (int iteration = 0; iteration < 200; ++iteration) {
    const Vec3<double> previous = value_of(point);
    point = start + direction * dot(direction_of(flat(point)) * radius - start, direction);
    if (length_of(value_of(point) - previous) < 1e-13) break;
  }
  return point;
}

// Over the inner side of a cylinder that is tangent to the ring where the line passes it.
template <class T>
Touch<T> over_torus(const WrapSurface& surface, const Vec3<T>& a, const Vec3<T>& b, bool alone) noexcept {
  const double tube = surface.size.x, ring = surface.size.y;
  const Vec3<T> direction = direction_of(b - a), down = constant<T>({0, 0, -1});
  Vec3<T> inward = Vec3<T>::zero();
  double least = kInfinity;
  // OpenSim looks for the passage on a circle of twice the ring's radius.
  for (const Vec3<T>& point : {passing_point(a, direction, 2 * ring), passing_point(b, -direction, 2 * ring)}) {
    const double reach = length_of(flat(value_of(point))), distance = std::hypot(reach - ring, primal(point.z));
    if (reach > 0 && distance < least && (!surface.side || surface.side.holds(point))) {
      least = distance, inward = -direction_of(flat(point));
    }
  }
  if (least == kInfinity) return {};
  const Pose<T> X{{inward, down, cross(inward, down)}, inward * -ring};
  const Touch<T> contact =
      over_cylinder(transpose_times(X.R, a - X.p), transpose_times(X.R, b - X.p), tube, kInfinity, {0, 1}, alone);
  if (!contact) return {};
  return WrapContact<T>{X * contact->start, X * contact->end, contact->length, false};
}

// Where the stretch from a to b touches a surface whose pose is X, if it does. `alone`: the path has no other.
template <class T>
Touch<T> wrap_stretch(const WrapSurface& surface, const Pose<T>& X, const Vec3<T>& a, const Vec3<T>& b,
                      bool alone) noexcept {
  const Vec3<T> from = transpose_times(X.R, a - X.p), to = transpose_times(X.R, b - X.p);
  Touch<T> contact = surface.shape == WrapShape::kCylinder
                         ? over_cylinder(from, to, surface.size.x, surface.size.y, surface.side, alone)
                     : surface.shape == WrapShape::kTorus ? over_torus(surface, from, to, alone)
                                                          : over_ellipsoid(surface, from, to);
  if (contact) contact->start = X * contact->start, contact->end = X * contact->end;
  return contact;
}

}  // namespace jw::wrapping
