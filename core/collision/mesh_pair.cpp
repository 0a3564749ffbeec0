#include "collision/mesh_pair.hpp"

namespace jw {
namespace {

const Pose<double> kUnmoved{{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}, {0, 0, 0}};

JW_INLINE Vector sizes_of(const Vector& v) noexcept { return {abs(v.x), abs(v.y), abs(v.z)}; }

// Visits, nearest first, the triangles of a mesh that may be within `cutoff` of another shape. All is in the mesh's
// frame. `visit(triangle, other)` may lower the cutoff, and ends the walk by returning true.
template <class Visit>
class Walk {
 public:
  Walk(const Placed& mesh, const Placed& other, const double& cutoff, Visit visit) noexcept
      : tree_(*mesh.shape->mesh), cutoff_(cutoff), visit_(visit), piece_(Form::kBox, Vector::zero()) {
    const Mat3<double>&R = mesh.pose.R, &S = other.pose.R;
    const Mat3<double> turn{transpose_times(R, S.x), transpose_times(R, S.y), transpose_times(R, S.z)};
    const Pose<double> pose{turn, transpose_times(R, other.pose.p - mesh.pose.p)};
    other_ = {other.shape, pose, pose * other.shape->centre};
    const Vector& half = other.shape->half;
    reach_ = sizes_of(turn.x) * half.x + sizes_of(turn.y) * half.y + sizes_of(turn.z) * half.z;
    rounding_ = mesh.shape->rounding + other.shape->rounding;
    piece_.rounding = mesh.shape->rounding;
  }

  bool run() noexcept { return enter(0, gap_to(0)); }

 private:
  // Between a box and the one round the other kernel, along the axes of either. Zero if they may overlap.
  double gap_to(int index) const noexcept {
    const auto& box = tree_.boxes[index];
    const auto beyond = [](const Vector& v) { return length({max(v.x, 0.0), max(v.y, 0.0), max(v.z, 0.0)}); };
    const Vector between = other_.centre - box.centre;
    const Mat3<double>& R = other_.pose.R;
    const Vector seen{dot(sizes_of(R.x), box.half), dot(sizes_of(R.y), box.half), dot(sizes_of(R.z), box.half)};
    return max(beyond(sizes_of(between) - box.half - reach_),
               beyond(sizes_of(transpose_times(R, between)) - seen - other_.shape->half));
  }

  // Sharper than `gap_to` where the other shape is the larger, and does not fill its box.
  bool is_clear_of_kernel(const TriangleTree::Box& box, double least) noexcept {
    if (other_.shape->mesh || other_.shape->form == Form::kBox || length(box.half) > other_.shape->radius) return false;
    piece_.form = Form::kBox, piece_.half = box.half;
    Bracket bracket;
    narrow({piece_, *other_.shape, {other_.pose.R, other_.pose.p - box.centre}}, other_.centre - box.centre, bracket,
           [&](double lower, double upper) { return lower > least || upper <= least; });
    return bracket.lower > least;
  }

  bool enter(int index, double gap) noexcept {
    const auto& box = tree_.boxes[index];
    const double least = max(cutoff_ + rounding_, 0.0);
    if (gap > least) return false;
    if (!box.second) {
      piece_.form = Form::kTriangle, piece_.corners = tree_.triangles[box.triangle].corners.data();
      piece_.centre = box.centre, piece_.half = box.half, piece_.radius = length(box.half) + piece_.rounding;
      return visit_(Placed{&piece_, kUnmoved, box.centre}, other_);
    }
    if (is_clear_of_kernel(box, least)) return false;
    int first = index + 1, second = box.second;
    double near = gap_to(first), far = gap_to(second);
    const auto apart = [&](int child) { return length(tree_.boxes[child].centre - other_.centre); };
    if (far < near || (far == near && apart(second) < apart(first))) std::swap(first, second), std::swap(near, far);
    return enter(first, near) || enter(second, far);
  }

  const TriangleTree& tree_;
  const double& cutoff_;
  Visit visit_;
  Convex piece_;
  Placed other_;
  Vector reach_;
  double rounding_;
};

bool encloses(const Placed& outer, const Placed& inner) noexcept {
  const TriangleTree* tree = outer.shape->mesh.get();
  if (!tree || !tree->is_closed) return false;
  const auto holds = [&](const Vector& point) {
    return tree->encloses(transpose_times(outer.pose.R, inner.pose * point - outer.pose.p));
  };
  return inner.shape->mesh ? std::ranges::any_of(inner.shape->mesh->probes, holds)
                           : holds(inner.shape->farthest({0, 0, 1}));
}

// For shapes whose surfaces do not meet.
bool is_buried(const Placed& a, const Placed& b) noexcept { return encloses(a, b) || encloses(b, a); }

bool measure_surface(const Placed& mesh, const Placed& other, double cutoff, Polytope& polytope,
                     Proximity& found) noexcept {
  bool is_found = false;
  Walk(mesh, other, cutoff, [&](const Placed& triangle, const Placed& shape) {
    if (Proximity next; measure(triangle, shape, cutoff, polytope, next)) {
      found = next, cutoff = next.distance, is_found = true;
    }
    return false;
  }).run();
  if (!is_found) return false;
  found.on_first = mesh.pose * found.on_first, found.on_second = mesh.pose * found.on_second;
  found.normal = mesh.pose.R * found.normal;
  return true;
}

}  // namespace

bool meshes_are_within(const Placed& a, const Placed& b, double margin, Polytope& polytope) noexcept {
  if (!a.shape->mesh) return meshes_are_within(b, a, margin, polytope);
  if (Proximity found; margin < 0) return measure_meshes(a, b, 0, polytope, found) && found.distance <= margin;
  const auto touches = [&](const Placed& triangle, const Placed& shape) {
    return are_within(triangle, shape, margin, polytope);
  };
  return Walk(a, b, margin, touches).run() || is_buried(a, b);
}

bool measure_meshes(const Placed& a, const Placed& b, double cutoff, Polytope& polytope, Proximity& found) noexcept {
  if (!a.shape->mesh) {
    if (!measure_meshes(b, a, cutoff, polytope, found)) return false;
    std::swap(found.on_first, found.on_second), found.normal = -found.normal;
    return true;
  }
  const bool may_be_buried = is_buried(a, b);
  if (!measure_surface(a, b, may_be_buried ? kInfinity : cutoff, polytope, found)) return false;
  if (may_be_buried && found.distance > 0) found.distance = -found.distance, found.normal = -found.normal;
  return found.distance < cutoff;
}

double fair_gap_of_meshes(const Placed& a, const Placed& b, double floor, Polytope& polytope) noexcept {
  if (!a.shape->mesh) return fair_gap_of_meshes(b, a, floor, polytope);
  if (is_buried(a, b)) return signed_distance(a, b, polytope);
  double gap = kInfinity;
  Walk(a, b, gap, [&](const Placed& triangle, const Placed& shape) {
    if (Proximity next; measure(triangle, shape, gap, polytope, next)) gap = (floor + next.distance) / 2;
    return gap <= floor;
  }).run();
  return gap;
}

}  // namespace jw
