#include "collision/convex.hpp"

#include <array>
#include <numeric>

#include "base/require.hpp"

namespace jw {

Hull::Hull(std::vector<Vector> points) : points_(std::move(points)) {
  require(!points_.empty(), "a hull has no points");
  while (side_ < 64 && side_ * side_ < count_of(points_)) side_ *= 2;
  cells_.resize(6 * side_ * side_);
  std::vector<std::uint32_t> all(points_.size());
  std::iota(all.begin(), all.end(), 0);
  for (int face = 0; face < 6; ++face) fill(face, 0, 0, side_, all);
}

// Fills a square of cells. A point that another matches or beats at the square's four corners does so all over it,
// since reach is linear in the direction, and is struck off the list.
void Hull::fill(int face, int row, int column, int span, std::vector<std::uint32_t> listed) {
  const int count = count_of(listed), major = face / 2;
  std::vector<std::array<double, 4>> reach(count);
  std::vector<int> rivals;
  for (int corner = 0; corner < 4; ++corner) {
    double d[3];
    d[major] = face % 2 ? -1 : 1;
    d[(major + 1) % 3] = 2.0 * (row + span * (corner / 2)) / side_ - 1;
    d[(major + 2) % 3] = 2.0 * (column + span * (corner % 2)) / side_ - 1;
    int best = 0;
    for (int i = 0; i < count; ++i) {
      reach[i][corner] = dot(points_[listed[i]], Vector::load(d));
      if (reach[i][corner] > reach[best][corner]) best = i;
    }
    rivals.push_back(best);
  }
  // Trying every rival would take quadratic time on long lists, where a spread of them does nearly as well.
  for (int i = 0; i < count; i += 1 + count / 32) rivals.push_back(i);
  std::vector<char> beaten(count);
  for (const int rival : rivals) {
    if (beaten[rival]) continue;
    for (int i = 0; i < count; ++i) {
      beaten[i] |= i != rival && std::ranges::equal(reach[i], reach[rival], std::less_equal<>());
    }
  }
  int kept = 0;
  for (int i = 0; i < count; ++i) {
    if (!beaten[i]) listed[kept++] = listed[i];
  }
  listed.resize(kept);
  if (const int half = span / 2; half > 0) {
    for (int part = 0; part < 4; ++part) fill(face, row + half * (part / 2), column + half * (part % 2), half, listed);
    return;
  }
  while (listed.size() % kBlock) listed.push_back(listed.front());
  const auto first = static_cast<std::uint32_t>(candidates_.size());
  candidates_.insert(candidates_.end(), listed.begin(), listed.end());
  cells_[(face * side_ + row) * side_ + column] = {first, static_cast<std::uint32_t>(candidates_.size())};
}

Convex::Convex(Form form_, const Vector& half_, std::vector<Vector> points) : form(form_), half(half_) {
  switch (form) {
    case Form::kCapsule:
      rounding = half.x, radius = half.z;
      half = {0, 0, half.z - rounding};
      break;
    case Form::kBox:
      radius = length(half);
      break;
    case Form::kCylinder:
      radius = std::hypot(half.x, half.z);
      break;
    case Form::kEllipsoid:
      radius = max(max(half.x, half.y), half.z);
      break;
    case Form::kHull: {
      hull = Hull(std::move(points));
      const auto corner = [&](double sign) {
        return Vector{farthest({sign, 0, 0}).x, farthest({0, sign, 0}).y, farthest({0, 0, sign}).z};
      };
      centre = (corner(1) + corner(-1)) * 0.5, half = corner(1) - centre;
      for (const Vector& point : hull.points()) radius = max(radius, length(point - centre));
      break;
    }
    case Form::kHalfSpace:
      radius = kInfinity;
      break;
    default:
      require(false, "a mesh needs its triangles");
  }
}

Convex::Convex(std::shared_ptr<const TriangleTree> mesh_, double rounding_)
    : form(Form::kMesh),
      rounding(rounding_),
      centre(mesh_->boxes[0].centre),
      half(mesh_->boxes[0].half),
      mesh(std::move(mesh_)) {
  for (const auto& triangle : mesh->triangles) {
    for (const Vector& corner : triangle.corners) radius = max(radius, length(corner - centre) + rounding);
  }
}

}  // namespace jw
