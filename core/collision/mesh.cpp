#include "collision/mesh.hpp"

#include <algorithm>

#include "base/require.hpp"

namespace jw {
namespace {

using Corner = TriangleTree::Corner;

// In no plane or diagonal that a drawing would have, so that it meets no edge exactly.
const Corner kRay{0.5403023058681398, 0.6931471805599453, 0.4771212547196624};

Corner lesser(const Corner& a, const Corner& b) noexcept { return {min(a.x, b.x), min(a.y, b.y), min(a.z, b.z)}; }
Corner greater(const Corner& a, const Corner& b) noexcept { return {max(a.x, b.x), max(a.y, b.y), max(a.z, b.z)}; }

}  // namespace

TriangleTree::TriangleTree(std::vector<Triangle> triangles_, std::vector<Corner> probes_)
    : triangles(std::move(triangles_)), probes(std::move(probes_)) {
  require(!triangles.empty(), "a mesh has no triangles");
  is_closed = std::ranges::any_of(triangles, [](const Triangle& one) { return one.surface != Surface::kOpen; });
  boxes.reserve(2 * triangles.size());
  build(0, count_of(triangles));
}

// Halves the triangles across the direction in which their middles spread most.
void TriangleTree::build(int first, int end) {
  const auto middle_of = [](const Triangle& one) { return one.corners[0] + one.corners[1] + one.corners[2]; };
  Corner low = triangles[first].corners[0], high = low, least = middle_of(triangles[first]), most = least;
  for (int i = first; i < end; ++i) {
    for (const Corner& corner : triangles[i].corners) low = lesser(low, corner), high = greater(high, corner);
    least = lesser(least, middle_of(triangles[i])), most = greater(most, middle_of(triangles[i]));
  }
  const int own = count_of(boxes), half = (first + end) / 2;
  boxes.push_back({(low + high) * 0.5, (high - low) * 0.5 + Corner{1e-12, 1e-12, 1e-12}, 0, first});
  if (end - first == 1) return;
  const Corner spread = most - least;
  const auto axis = spread.x >= max(spread.y, spread.z) ? &Corner::x : spread.y >= spread.z ? &Corner::y : &Corner::z;
  std::nth_element(triangles.begin() + first, triangles.begin() + half, triangles.begin() + end,
                   [&](const Triangle& a, const Triangle& b) { return middle_of(a).*axis < middle_of(b).*axis; });
  build(first, half);
  boxes[own].second = count_of(boxes);
  build(half, end);
}

void TriangleTree::cross_ray(int index, const Corner& from, int& winding, int& crossings) const noexcept {
  const Box& box = boxes[index];
  const Corner near = box.centre - box.half - from, far = box.centre + box.half - from;
  const double enters = max(max(near.x / kRay.x, near.y / kRay.y), max(near.z / kRay.z, 0.0));
  if (enters > min(min(far.x / kRay.x, far.y / kRay.y), far.z / kRay.z)) return;
  if (box.second) {
    cross_ray(index + 1, from, winding, crossings);
    cross_ray(box.second, from, winding, crossings);
    return;
  }
  const auto& [corners, surface] = triangles[box.triangle];
  const Corner a = corners[0] - from, b = corners[1] - from, c = corners[2] - from;
  const double volume = dot(a, cross(b, c));
  if (surface == Surface::kOpen || !(volume * dot(kRay, cross(a, b)) > 0) || !(volume * dot(kRay, cross(b, c)) > 0) ||
      !(volume * dot(kRay, cross(c, a)) > 0)) {
    return;
  }
  (surface == Surface::kWound ? winding : crossings) += volume > 0 ? 1 : -1;
}

bool TriangleTree::encloses(const Corner& point) const noexcept {
  const Corner off = point - boxes[0].centre, &half = boxes[0].half;
  if (!is_closed || abs(off.x) > half.x || abs(off.y) > half.y || abs(off.z) > half.z) return false;
  int winding = 0, crossings = 0;
  cross_ray(0, point, winding, crossings);
  return winding != 0 || crossings % 2 != 0;
}

Corner TriangleTree::farthest(const Corner& direction) const noexcept {
  Corner best = triangles[0].corners[0];
  for (const Triangle& triangle : triangles) {
    for (const Corner& corner : triangle.corners) {
      if (dot(corner - best, direction) > 0) best = corner;
    }
  }
  return best;
}

}  // namespace jw
