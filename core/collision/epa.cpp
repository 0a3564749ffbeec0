#include "collision/epa.hpp"

#include "base/require.hpp"

namespace jw {
namespace {

// Two concentric balls of a thousand vertices each need thousands. On an ellipsoid the search would never end,
// but there the best direction so far is soon good to kLateTolerance.
constexpr int kMostCorners = 10'000, kMostSmoothCorners = 1000;
// A round shape seen from its axis is equally deep all round, and proving that to the last digit would take
// thousands of faces. So after this many corners the proof is only to kLateTolerance.
constexpr int kEarlyCorners = 100;
constexpr double kLateTolerance = 1e-5;  // m
constexpr double kCoplanar = 1e-12;      // m

Vector unit(const Vector& v) noexcept { return v * (1 / length(v)); }

Vector any_perpendicular(const Vector& v) noexcept {
  return unit(cross(v, abs(v.x) < abs(v.z) ? Vector{1, 0, 0} : Vector{0, 0, 1}));
}

}  // namespace

// A closed surface of triangles has fewer than twice as many faces as corners, so nothing grows later.
Polytope::Polytope() {
  corners_.reserve(kMostCorners);
  faces_.reserve(2 * kMostCorners), distance_.reserve(2 * kMostCorners), vacant_.reserve(2 * kMostCorners);
  horizon_.reserve(6 * kMostCorners);
}

// The set's farthest point along a unit direction. Each such direction is a way out, and the best is kept.
Vector Polytope::probe(const Difference& set, const Vector& outward) noexcept {
  const Vector point = set.least_along(-outward).w;
  if (const double gap = -dot(point, outward); gap > best_.gap) best_ = {gap, -outward};
  return point;
}

// False if the set is flat, as that of two segments is. The way out is then across it, and has been probed.
bool Polytope::start(const Difference& set) noexcept {
  corners_.assign(1, probe(set, {0, 0, -1}));
  Vector across{0, 0, 1};
  for (int count = 1; count < 4; ++count) {
    if (count == 2) across = any_perpendicular(corners_[1] - corners_[0]);
    if (count == 3) across = unit(cross(corners_[1] - corners_[0], corners_[2] - corners_[0]));
    const Vector above = probe(set, across), below = probe(set, -across);
    const double up = dot(above - corners_[0], across), down = dot(corners_[0] - below, across);
    if (!(max(up, down) > kGapTolerance)) return false;
    corners_.push_back(up > down ? above : below);
    if (count == 3 && up > down) std::swap(corners_[1], corners_[2]);
  }
  faces_.clear(), distance_.clear(), vacant_.clear();
  constexpr int kCorners[4][3] = {{0, 1, 2}, {1, 0, 3}, {2, 1, 3}, {0, 2, 3}};
  constexpr int kNeighbours[4][3] = {{1, 2, 3}, {0, 3, 2}, {0, 1, 3}, {0, 2, 1}};
  for (int i = 0; i < 4; ++i) {
    if (add_face(kCorners[i][0], kCorners[i][1], kCorners[i][2]) < 0) return false;
    std::ranges::copy(kNeighbours[i], faces_[i].neighbour);
  }
  return true;
}

// Returns its index, or -1 if it has no area.
int Polytope::add_face(int a, int b, int c) noexcept {
  const Vector area = cross(corners_[b] - corners_[a], corners_[c] - corners_[a]);
  if (!(dot(area, area) > 0)) return -1;
  if (vacant_.empty()) vacant_.push_back(count_of(faces_)), faces_.emplace_back(), distance_.emplace_back();
  const int index = vacant_.back();
  vacant_.pop_back();
  faces_[index] = {unit(area), {a, b, c}, {}};
  distance_[index] = dot(faces_[index].normal, corners_[a]);
  return index;
}

// Removes a face and the connected ones that the point sees, and lists the rim of the hole in order.
void Polytope::remove_visible(int index, int first_edge, const Vector& point) noexcept {
  distance_[index] = kInfinity;
  vacant_.push_back(index);
  const Face& face = faces_[index];
  for (int i = 0; i < 3; ++i) {
    const int edge = (first_edge + i) % 3, next = face.neighbour[edge], to = face.corner[(edge + 1) % 3];
    if (distance_[next] == kInfinity) continue;
    if (dot(faces_[next].normal, point) - distance_[next] > kCoplanar) {
      remove_visible(next, static_cast<int>(std::ranges::find(faces_[next].corner, to) - faces_[next].corner), point);
    } else {
      horizon_.push_back({face.corner[edge], to, next});
    }
  }
}

// False if rounding has left a hole that one fan of faces cannot close.
bool Polytope::expand(int face, const Vector& point) noexcept {
  horizon_.clear();
  remove_visible(face, 0, point);
  const int count = count_of(horizon_), apex = count_of(corners_);
  if (count < 3 || count_of(faces_) - count_of(vacant_) + count > 2 * kMostCorners) return false;
  corners_.push_back(point);
  int first = -1, previous = -1;
  for (int i = 0; i < count; ++i) {
    const Edge& edge = horizon_[i];
    const int added = add_face(edge.from, edge.to, apex);
    if (added < 0 || edge.to != horizon_[(i + 1) % count].from) return false;
    Face& outside = faces_[edge.outside];
    for (int k = 0; k < 3; ++k) {
      if (outside.corner[k] == edge.to) outside.neighbour[k] = added;
    }
    faces_[added].neighbour[0] = edge.outside, faces_[added].neighbour[2] = previous;
    (i ? faces_[previous].neighbour[1] : first) = added;
    previous = added;
  }
  faces_[previous].neighbour[1] = first, faces_[first].neighbour[2] = previous;
  return true;
}

Separation Polytope::least_overlap(const Difference& set) noexcept {
  best_ = {-kInfinity, {0, 0, 1}};
  if (!start(set)) return best_;
  const bool is_smooth = set.a.form == Form::kEllipsoid || set.b.form == Form::kEllipsoid;
  while (count_of(corners_) < (is_smooth ? kMostSmoothCorners : kMostCorners)) {
    const int nearest = static_cast<int>(std::ranges::min_element(distance_) - distance_.begin());
    const Vector point = probe(set, faces_[nearest].normal);
    const double tolerance = count_of(corners_) < kEarlyCorners ? kGapTolerance : kLateTolerance;
    if (-best_.gap - distance_[nearest] <= tolerance || !expand(nearest, point)) break;
  }
  return best_;
}

}  // namespace jw
