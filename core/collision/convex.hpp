// Convex shapes, each known by its farthest point in any direction.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <vector>

#include "collision/mesh.hpp"
#include "numerics/spatial.hpp"

namespace jw {

using Vector = Vec3<double>;

JW_INLINE double length(const Vector& v) noexcept { return std::sqrt(dot(v, v)); }

// The convex hull of some points. Directions are sorted into the cells of a cube's faces, and each cell lists the
// few points that can be farthest for a direction in it. So no edges are needed, and flat faces do no harm.
class Hull {
 public:
  Hull() = default;
  explicit Hull(std::vector<Vector> points);

  const std::vector<Vector>& points() const noexcept { return points_; }

  JW_INLINE const Vector& farthest(const Vector& direction) const noexcept {
    const double d[5] = {direction.x, direction.y, direction.z, direction.x, direction.y};
    const double x = abs(d[0]), y = abs(d[1]), z = abs(d[2]);
    const int axis = int{y > x} | int{z > max(x, y)} << 1, major = std::min(axis, 2);
    const double half = 0.5 * side_, scale = half / max(max(x, y), z);
    // In this order max and min also send NaN to a cell that exists.
    const auto cell_of = [&](double u) { return static_cast<int>(min(max(u * scale + half, 0.0), side_ - 1.0)); };
    const Cell cell =
        cells_[((2 * major + (d[major] < 0)) * side_ + cell_of(d[major + 1])) * side_ + cell_of(d[major + 2])];
    double most = -kInfinity;
    std::uint32_t best = 0;
    for (std::uint32_t at = cell.first; at < cell.end; at += kBlock) {
      for (std::uint32_t i = 0; i < kBlock; ++i) {
        const std::uint32_t candidate = candidates_[at + i];
        const double reach = dot(points_[candidate], direction);
        best ^= (best ^ candidate) & -std::uint32_t{reach > most};  // A branch here could not be predicted.
        most = max(reach, most);
      }
    }
    return points_[best];
  }

 private:
  static constexpr std::uint32_t kBlock = 4;  // Lists are padded to a multiple of this.
  struct Cell {
    std::uint32_t first, end;
  };
  void fill(int face, int row, int column, int span, std::vector<std::uint32_t> listed);

  std::vector<Vector> points_;
  int side_ = 1;
  std::vector<Cell> cells_;  // (6, side, side)
  std::vector<std::uint32_t> candidates_;
};

enum class Form {
  kCapsule,  // Along z. A sphere is one of no length.
  kBox,
  kCylinder,  // Along z.
  kEllipsoid,
  kHull,
  kHalfSpace,  // z <= 0
  kMesh,       // The one that need not be convex; see mesh_pair.hpp.
  kTriangle,   // Of a mesh.
};

// All points within `rounding` of a kernel: for a capsule that is a segment, and otherwise the shape itself.
struct Convex {
  // `half` is half the extent along each axis; a hull finds its own, and a half-space has none.
  Convex(Form form, const Vector& half, std::vector<Vector> points = {});
  Convex(std::shared_ptr<const TriangleTree> mesh, double rounding);

  // Of the kernel, in the shape's frame.
  JW_INLINE Vector farthest(const Vector& d) const noexcept {
    if (form == Form::kHull) return hull.farthest(d);
    if (form >= Form::kMesh) {
      if (mesh) return mesh->farthest(d);
      const Vector& better = corners[dot(corners[1] - corners[0], d) > 0];
      return dot(corners[2] - better, d) > 0 ? corners[2] : better;
    }
    if (form == Form::kEllipsoid) {
      const Vector stretched{half.x * d.x, half.y * d.y, half.z * d.z}, unit = stretched * (1 / length(stretched));
      return {half.x * unit.x, half.y * unit.y, half.z * unit.z};
    }
    const double z = std::copysign(half.z, d.z);
    if (form != Form::kCylinder) return {std::copysign(half.x, d.x), std::copysign(half.y, d.y), z};
    const double across = std::sqrt(d.x * d.x + d.y * d.y);
    return across > 1e-100 ? Vector{d.x * (half.x / across), d.y * (half.x / across), z} : Vector{half.x, 0, z};
  }

  Form form;
  double rounding = 0;
  Vector centre = Vector::zero(), half;  // Of a box round the kernel, in the shape's axes.
  double radius = 0;                     // Of a ball about `centre` that holds the whole shape.
  Hull hull;
  std::shared_ptr<const TriangleTree> mesh;
  const Vector* corners = nullptr;  // A triangle's three.
};

}  // namespace jw
