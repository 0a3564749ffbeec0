// Markers whose errors have a joint covariance S. Their cost is e^T S^-1 e / 2, over those that are seen.
#pragma once

#include "ik/markers/problem.hpp"
#include "kinematics/poses.hpp"

namespace jw {

template <class T>
class ClusterState {
 public:
  explicit ClusterState(const MarkerProblem::Cluster& cluster)
      : cluster_(cluster),
        size_(cluster.pattern.size()),
        factors_(triangle_size(size_)),
        pull_(size_),
        seen_(size_),
        slopes_(size_ * cluster.coordinates.size()),
        solved_(size_),
        pull_slope_(cluster.coordinates.size()) {}

  // An unseen marker is cut loose from the others, which leaves their marginal covariance.
  void load(const std::vector<T>& weight) noexcept {
    total_ = T(1e-300);
    for (int m : cluster_.markers) total_ += weight[m];
    for (int i = 0; i < size_; ++i) {
      seen_[i] = select(weight[cluster_.markers[i / 3]] > 0.0, T(1.0), T(0.0));
      for (int j = 0; j <= i; ++j)
        factors_[slot_of(i, j)] = cluster_.covariance[i * size_ + j] * (i == j ? T(1.0) : seen_[i] * seen_[j]);
    }
    cluster_.pattern.factor(factors_.data());
  }

  // Returns the cost. A robust loss acts on the cluster as a whole, by its mean squared error.
  T evaluate(const std::vector<Vec3<T>>& error, Loss loss, double scale) noexcept {
    for (int i = 0; i < size_; ++i) pull_[i] = error[cluster_.markers[i / 3]][i % 3] * seen_[i];
    cluster_.pattern.solve(factors_.data(), pull_.data());
    T squared(0.0);
    for (int i = 0; i < size_; ++i) squared += pull_[i] * error[cluster_.markers[i / 3]][i % 3];
    damped = apply_loss(loss, scale, squared / total_);
    return 0.5 * total_ * damped.value;
  }

  // On the cluster's n-th marker, after evaluate().
  Vec3<T> force(int n) const noexcept { return Vec3<T>::load(&pull_[3 * n]) * damped.weight; }

  // Adds J^T S^-1 J, with J dense over the coordinates that move the cluster.
  void add_hessian(const MarkerProblem& problem, const State<T>& state, const std::vector<Vec3<T>>& placed,
                   const T& exact, T* hessian) noexcept {
    const std::vector<int>& coordinates = cluster_.coordinates;
    std::ranges::fill(slopes_, T(0.0));
    for (int n = 0; n < count_of(cluster_.markers); ++n) {
      const int m = cluster_.markers[n];
      for_terms_above(problem.tree, problem.markers[m].point.axis, [&](int t) {
        const auto column =
            std::ranges::lower_bound(coordinates, problem.tree.terms[t].coordinate) - coordinates.begin();
        T* const slope = &slopes_[column * size_ + 3 * n];
        (Vec3<T>::load(slope) + state.term_twist[t].at(placed[m]) * seen_[3 * n]).store(slope);
      });
    }
    const auto along = [&](int column, const std::vector<T>& vector) {
      T sum(0.0);
      for (int i = 0; i < size_; ++i) sum += slopes_[column * size_ + i] * vector[i];
      return sum;
    };
    const T bend = exact * damped.bend / total_;
    for (int a = 0; a < count_of(coordinates); ++a) {
      std::copy_n(&slopes_[a * size_], size_, solved_.begin());
      cluster_.pattern.solve(factors_.data(), solved_.data());
      pull_slope_[a] = along(a, pull_);
      for (int b = 0; b <= a; ++b) {
        hessian[slot_of(coordinates[a], coordinates[b])] +=
            damped.weight * along(b, solved_) + bend * pull_slope_[a] * pull_slope_[b];
      }
    }
  }

  Damped<T> damped;

 private:
  const MarkerProblem::Cluster& cluster_;
  int size_;
  std::vector<T> factors_, pull_, seen_, slopes_, solved_, pull_slope_;
  T total_;
};

}  // namespace jw
