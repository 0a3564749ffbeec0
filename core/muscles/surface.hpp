// What a path wraps over, and where it touches.
#pragma once

#include "model/tree.hpp"

namespace jw {

enum class WrapShape { kCylinder, kSphere, kEllipsoid, kTorus };
enum class PlaneMethod { kHybrid, kMidpoint, kAxial };  // How the plane of a wrap over an ellipsoid is chosen.

// The half of a surface that paths go over. With a sign of zero they may take either.
struct WrapSide {
  int axis, sign;
  explicit operator bool() const noexcept { return sign != 0; }
  template <class T>
  bool holds(const Vec3<T>& point) const noexcept {
    return (primal(point[axis]) >= 0) == (sign > 0);
  }
};

struct WrapSurface {
  WrapShape shape;
  Vec3<double> size;  // Cylinder, along z: radius, length. Sphere and ellipsoid: radii. Torus: tube, centre line.
  WrapSide side;
  PlaneMethod method;
};

template <class T>
struct WrapContact {
  Vec3<T> start, end;
  T length;             // Along the surface.
  bool pierces = true;  // Whether the straight line goes through the surface; if not, it passes on the wrong side.
};

}  // namespace jw
