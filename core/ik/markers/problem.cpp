#include "ik/markers/problem.hpp"

#include <set>

#include "kinematics/poses.hpp"

namespace jw {
namespace {

// The angle plus whole turns that is within the limits and nearest to `reference`; NaN if there is none.
double nearest_turn(double angle, double reference, const MarkerProblem::Coordinate& limits) {
  constexpr double kTurn = 2 * kPi;
  if (std::abs(angle - reference) <= kPi && limits.lower <= angle && angle <= limits.upper) return angle;
  const double least = std::ceil((limits.lower - angle) / kTurn), most = std::floor((limits.upper - angle) / kTurn);
  return least > most ? kNaN : angle + kTurn * max(least, min(most, std::round((reference - angle) / kTurn)));
}

}  // namespace

void MarkerProblem::prepare() {
  require(count_of(coordinates) == tree.nv && count_of(start) == tree.nq, "the fit does not match the model");
  const auto require_scalar = [&](int i) {
    require_index(i, tree.nv, "coordinate");
    require(tree.position[i] >= 0, "a quaternion is treated as an angle");
  };
  for (const Marker& marker : markers) require_index(marker.point.axis, tree.axes.size(), "axis");
  for (const Gimbal& gimbal : gimbals) {
    for (int i : {gimbal.first, gimbal.middle, gimbal.last}) require_scalar(i);
  }

  std::vector<char> is_owner(tree.axes.size());
  for (int i = 0; i < tree.nv; ++i) {
    require_index(coordinates[i].owner - 1, tree.axes.size() - 1, "axis");
    if (coordinates[i].periodic) require_scalar(i);
    is_owner[coordinates[i].owner] = 1;
  }
  level.assign(tree.axes.size(), -1);
  for (int k = 1; k < count_of(tree.axes); ++k) level[k] = level[tree.axes[k].parent] + is_owner[k];
  levels = std::ranges::max(level) + 1;

  std::vector<char> nonzero = tree.mass_sparsity();
  const auto couple = [&](const auto& group) {
    for (int i : group) {
      for (int j : group) nonzero[slot_of(i, j)] = 1;
    }
  };
  for (const Task& task : tasks) {
    require_index(task.node, tree.graph.size(), "node");
    if (task.weight == kInfinity) require_scalar(task.node);
    std::vector<int> inputs;
    for (int e = tree.graph.first_entry(task.node); e < tree.graph.first_entry(task.node + 1); ++e) {
      inputs.push_back(tree.graph.input_of(e));
    }
    couple(inputs);
  }
  const auto couple_all_that_move = [&](const std::vector<int>& axes) {
    std::set<int> moving;
    for (int axis : axes) {
      require_index(axis, tree.axes.size(), "axis");
      for_terms_above(tree, axis, [&](int t) { moving.insert(tree.terms[t].coordinate); });
    }
    couple(moving);
    return std::vector<int>(moving.begin(), moving.end());
  };
  for (Closure& closure : closures) closure.coordinates = couple_all_that_move({closure.a.axis, closure.b.axis});
  for (Cluster& cluster : clusters) {
    const std::size_t size = 3 * cluster.markers.size();
    require(size <= 3000 && cluster.covariance.size() == size * size, "a covariance does not match its markers");
    std::vector<int> axes;
    for (int m : cluster.markers) {
      require_index(m, markers.size(), "marker");
      markers[m].is_clustered = true;
      axes.push_back(markers[m].point.axis);
    }
    cluster.coordinates = couple_all_that_move(axes);
    cluster.pattern = Pattern(static_cast<int>(size), std::vector<char>(triangle_size(static_cast<int>(size)), 1));
  }
  pattern = Pattern(tree.nv, std::move(nonzero));

  std::vector<int> parts(tree.axes.size());  // What each axis adds up; its own load counts as two.
  for (const Marker& marker : markers) parts[marker.point.axis] = 2;
  for (const Task& task : tasks) parts[owner_of(task)] = 2;
  for (const Closure& closure : closures) parts[closure.a.axis] = parts[closure.b.axis] = 2;
  total_of.resize(tree.axes.size());
  for (int k = count_of(tree.axes) - 1; k >= 0; --k) {
    if (parts[k] != 1) total_of[k] = totals++;
    if (const int parent = tree.axes[k].parent; k > 0) ++parts[parent], total_of[parent] = total_of[k];
  }
}

void MarkerProblem::choose_equivalent(std::span<double> q, std::span<const double> reference) const noexcept {
  for (int i = 0; i < tree.nv; ++i) {
    if (!coordinates[i].periodic) continue;
    const int at = tree.position[i];
    if (const double turn = nearest_turn(q[at], reference[at], coordinates[i]); turn == turn) q[at] = turn;
  }
  for (const Gimbal& gimbal : gimbals) {
    const int index[] = {gimbal.first, gimbal.middle, gimbal.last};
    double other[3], gain = 0;
    for (int n = 0; n < 3; ++n) {
      const int at = tree.position[index[n]];
      other[n] = nearest_turn(n == 1 ? 2 * gimbal.lock - q[at] : q[at] + kPi, reference[at], coordinates[index[n]]);
      gain += std::abs(q[at] - reference[at]) - std::abs(other[n] - reference[at]);
    }
    for (int n = 0; n < 3 && gain > 1e-9; ++n) q[tree.position[index[n]]] = other[n];
  }
}

}  // namespace jw
