// The cost of a marker fit, its gradient and its Hessian, for one frame a lane.
//
// Markers are point masses: J^T W J is the mass matrix of the tree with a mass w at each marker, and the
// gradient is the force of a spring on each. The rest of the true Hessian comes from the same backward pass.
#pragma once

#include "dynamics/mass.hpp"
#include "ik/markers/cluster.hpp"

namespace jw {

template <class T>
class MarkerSystem {
 public:
  // Totals over the markers that an axis moves.
  struct Sums {
    Composite<T> points;
    Vec3<T> force;  // sum of f = w (p - y)
    Mat3<T> lever;  // sum of f p^T
    T cost;

    JW_INLINE void add_force(const Vec3<T>& f, const Vec3<T>& p) {
      force += f, lever += Mat3<T>{f * p.x, f * p.y, f * p.z};
    }
  };
  struct Loop {
    Vec3<T> a, b, gap;           // The two points, and a - b.
    std::vector<Vec3<T>> slope;  // (nv,): of the gap.
  };

  explicit MarkerSystem(const MarkerProblem& problem)
      : measured(problem.markers.size()),
        weight(problem.markers.size()),
        target(problem.tasks.size()),
        task_weight(problem.tasks.size()),
        lower(problem.tree.nv),
        upper(problem.tree.nv),
        loss(problem.loss),
        loops(problem.closures.size()),
        hessian(triangle_size(problem.tree.nv), T(0.0)),
        problem_(problem),
        tree_(problem.tree),
        sums_(problem.totals),
        placed_(measured.size()),
        error_(measured.size()),
        damped_(measured.size()),
        clusters_(problem.clusters.begin(), problem.clusters.end()),
        task_stiffness_(target.size()),
        task_error_(target.size()),
        slopes_(problem.tree.terms.size()) {
    state_.resize(tree_);
    for (Loop& loop : loops) loop.slope.resize(tree_.nv);
  }

  // Takes lane l from frame frame_of(l). The origin moves to the middle of the markers, so that a subject far
  // from the laboratory's origin costs no digits.
  template <class F>
  void load(const MarkerTrial& trial, F&& frame_of) noexcept {
    T total(0.0);
    Vec3<T> middle = Vec3<T>::zero();
    for (int m = 0; m < count_of(measured); ++m) {
      const auto read = [&](int i) {
        return gather<T>([&](int l) { return trial.position(frame_of(l), problem_.markers[m].column)[i]; });
      };
      const Vec3<T> y{read(0), read(1), read(2)};
      const auto visible = dot(y, y) < kInfinity;
      measured[m] = select(visible, y, Vec3<T>::zero());
      weight[m] = select(visible, T(problem_.markers[m].weight), T(0.0));
      if (!problem_.markers[m].is_direction) total += weight[m], middle += measured[m] * weight[m];
    }
    const T scale = 1.0 / max(total, T(1e-300));
    middle = middle * scale;
    for (int m = 0; m < count_of(measured); ++m) {
      if (problem_.markers[m].is_direction) continue;
      measured[m] = measured[m] - middle;
      if (problem_.normalizes) weight[m] *= scale;
    }
    for (auto& cluster : clusters_) cluster.load(weight);
    state_.pose[0].p = -middle;

    for (int i = 0; i < tree_.nv; ++i)
      lower[i] = problem_.coordinates[i].lower, upper[i] = problem_.coordinates[i].upper;
    for (int j = 0; j < count_of(target); ++j) {
      const auto& task = problem_.tasks[j];
      const T value = gather<T>([&](int l) { return trial.targets[frame_of(l) * trial.target_stride + j]; });
      const auto given = value == value;
      target[j] = select(given, value, T(0.0));
      task_weight[j] = select(given, T(task.weight < kInfinity ? task.weight : 0.0), T(0.0));
      if (task.weight == kInfinity) {
        lower[task.node] = select(given, value, lower[task.node]);
        upper[task.node] = select(given, value, upper[task.node]);
      }
    }
  }

  // Returns the cost without the loops' part, and leaves `loops` and each axis's own `sums`.
  T evaluate(const T* q) noexcept {
    place_all(tree_, state_, q);
    std::ranges::fill(sums_, Sums{Composite<T>::zero(), Vec3<T>::zero(), Mat3<T>::zero(), T(0.0)});
    const Loss used = rough && loss == Loss::kCauchy ? Loss::kHuber : loss;
    T cost(0.0);
    for (int m = 0; m < count_of(measured); ++m) {
      const auto& marker = problem_.markers[m];
      const Vec3<T> p = placed_[m] = place(marker), error = error_[m] = p - measured[m];
      if (marker.is_clustered && !rough) continue;
      damped_[m] = apply_loss(marker.is_direction ? Loss::kSquared : used, problem_.loss_scale, dot(error, error));
      const T stiffness = weight[m] * damped_[m].weight, own = 0.5 * weight[m] * damped_[m].value;
      const Vec3<T> force = error * stiffness;
      Sums& sum = sums(marker.point.axis);
      if (marker
              .is_direction) {  // It only turns: it has inertia and takes a couple, but has no mass and takes no force.
        sum.points.inertia += Symmetric3<T>::of_point(p * stiffness, p);
        sum.lever += Mat3<T>{force * p.x, force * p.y, force * p.z};
      } else {
        sum.points += Composite<T>::of_point(stiffness, p);
        sum.add_force(force, p);
      }
      sum.cost += own, cost += own;
    }
    for (int c = 0; c < count_of(clusters_) && !rough; ++c) {
      cost += clusters_[c].evaluate(error_, used, problem_.loss_scale);
      for (int n = 0; const int m : problem_.clusters[c].markers) {
        sums(problem_.markers[m].point.axis).add_force(clusters_[c].force(n++), placed_[m]);
        damped_[m] = {T(0.0), clusters_[c].damped.weight, T(0.0)};
      }
    }
    for (int j = 0; j < count_of(target); ++j) {
      const int node = problem_.tasks[j].node;
      const T slack(problem_.tasks[j].slack), offset = state_.graph.value[node] - target[j];
      const T error = task_error_[j] = offset - min(slack, max(-slack, offset)),
              own = 0.5 * task_weight[j] * error * error;
      task_stiffness_[j] = select(abs(offset) < slack, T(0.0), task_weight[j]);
      sums(problem_.owner_of(problem_.tasks[j])).cost += own;
      cost += own;
    }
    for (int c = 0; c < count_of(loops); ++c) {
      Loop& loop = loops[c];
      loop.a = place(problem_.closures[c].a), loop.b = place(problem_.closures[c].b), loop.gap = loop.a - loop.b;
    }
    return cost;
  }

  // Once after evaluate(): totals `sums` over subtrees, and finds the gradient of cost + loop_force . gap.
  void differentiate(const Vec3<T>* loop_force) noexcept {
    scale_twists(tree_, state_);
    for (int c = 0; c < count_of(loops); ++c) differentiate_loop(problem_.closures[c], loops[c], loop_force[c]);
    std::vector<T>& force = state_.graph.force;
    std::ranges::fill(force, T(0.0));
    for (int k = count_of(tree_.axes) - 1; k > 0; --k) {
      const Sums& sum = sums(k);
      const Mat3<T>& C = sum.lever;
      force[tree_.axes[k].node] +=
          dot(state_.twist[k], Six<T>{sum.force, {C.y.z - C.z.y, C.z.x - C.x.z, C.x.y - C.y.x}});
      Sums& above = sums(tree_.axes[k].parent);
      if (&above == &sum) continue;
      above.points += sum.points, above.force += sum.force, above.lever += C, above.cost += sum.cost;
    }
    for (int j = 0; j < count_of(target); ++j) force[problem_.tasks[j].node] += task_weight[j] * task_error_[j];
    state_.graph.reduce_forces(tree_.graph);
  }

  const T* gradient() const noexcept { return state_.graph.force.data(); }

  // After differentiate(): Gauss-Newton's matrix where `exact` is 0, the true Hessian where it is 1.
  void find_hessian(const T& exact) noexcept {
    assemble(tree_, state_, problem_.pattern, hessian.data(), [&](int k, const Six<T>& twist) {
      // An axis above turns this one's marker velocities u, which adds its angular velocity . sum of u x f.
      const Sums& sum = sums(k);
      Six<T> wrench = sum.points * twist;
      const Vec3<T> turned = transpose_times(sum.lever, twist.angular) - twist.angular * sum.lever.trace();
      wrench.angular += add_cross(turned, twist.linear, sum.force) * exact;
      return wrench;
    });
    const GraphState<T>& graph = state_.graph;
    for (int n = tree_.nv; n < tree_.graph.size(); ++n) {
      add_outer(tree_.graph.node(n).a, tree_.graph.node(n).b, exact * graph.force[n] * graph.local[n].second);
    }
    for (int j = 0; j < count_of(target); ++j)
      add_outer(problem_.tasks[j].node, problem_.tasks[j].node, task_stiffness_[j]);
    for (int m = 0; m < count_of(measured) && loss != Loss::kSquared; ++m) {
      if (const T bend = exact * weight[m] * damped_[m].bend; any(bend < 0.0)) add_along_error(m, bend);
    }
    for (int c = 0; c < count_of(clusters_) && !rough; ++c) {
      clusters_[c].add_hessian(problem_, state_, placed_, exact, hessian.data());
    }
  }

  // Adds stiffness * A^T A, where A is the derivative of the loops' gaps.
  void add_loops(T* matrix, double stiffness) const noexcept {
    for (int c = 0; c < count_of(loops); ++c) {
      const auto& closure = problem_.closures[c];
      for (int i : closure.coordinates) {
        const Vec3<T> scaled = loops[c].slope[i] * stiffness;
        for (int j : closure.coordinates) {
          if (j <= i) matrix[slot_of(i, j)] += dot(scaled, loops[c].slope[j]);
        }
      }
    }
  }

  // After evaluate(): a marker's distance, and the share of its weight that the loss leaves it. NaN if it is unseen.
  T distance(int m) const noexcept { return select(weight[m] > 0.0, sqrt(dot(error_[m], error_[m])), T(kNaN)); }
  T kept_weight(int m) const noexcept { return select(weight[m] > 0.0, damped_[m].weight, T(kNaN)); }

  // The loaded frames.
  std::vector<Vec3<T>> measured;
  std::vector<T> weight, target, task_weight, lower, upper;
  // For searches: plain weights in place of covariances, and Huber's loss, which is convex, in place of Cauchy's.
  bool rough = false;
  Loss loss;
  // Results.
  Sums& sums(int axis) noexcept { return sums_[problem_.total_of[axis]]; }
  std::vector<Loop> loops;
  std::vector<T> hessian;

 private:
  JW_INLINE Vec3<T> place(const Point& point) const noexcept { return state_.pose[point.axis] * point.location; }

  JW_INLINE Vec3<T> place(const MarkerProblem::Marker& marker) const noexcept {
    return marker.is_direction ? state_.pose[marker.point.axis].R * marker.point.location : place(marker.point);
  }

  // Adds scale * (J^T e) (J^T e)^T for one marker.
  void add_along_error(int m, const T& scale) noexcept {
    const Six<T> pull{error_[m], cross(placed_[m], error_[m])};
    int count = 0;
    for_terms_above(tree_, problem_.markers[m].point.axis, [&](int t) {
      const int i = tree_.terms[t].coordinate;
      const T slope = dot(state_.term_twist[t], pull), scaled = scale * slope;
      for (const auto& [j, other] : std::span(slopes_).first(count))
        hessian[slot_of(i, j)] += scaled * other * (i == j ? 2.0 : 1.0);
      hessian[slot_of(i, i)] += scaled * slope;
      slopes_[count++] = {i, slope};
    });
  }

  void differentiate_loop(const MarkerProblem::Closure& closure, Loop& loop, const Vec3<T>& force) noexcept {
    for (int i : closure.coordinates) loop.slope[i] = Vec3<T>::zero();
    const auto pull = [&](int axis, const Vec3<T>& p, double sign) {
      sums(axis).add_force(force * sign, p);
      sums(axis).cost += 0.5 * dot(loop.gap, loop.gap);
      for_terms_above(tree_, axis,
                      [&](int t) { loop.slope[tree_.terms[t].coordinate] += state_.term_twist[t].at(p) * sign; });
    };
    pull(closure.a.axis, loop.a, 1.0);
    pull(closure.b.axis, loop.b, -1.0);
  }

  // Adds the symmetric part of scale * gradient(a) gradient(b)^T.
  JW_INLINE void add_outer(int a, int b, const T& scale) noexcept {
    const Graph& graph = tree_.graph;
    for (int e = graph.first_entry(a); e < graph.first_entry(a + 1); ++e) {
      for (int f = graph.first_entry(b); f < graph.first_entry(b + 1); ++f) {
        const int i = graph.input_of(e), j = graph.input_of(f);
        hessian[slot_of(i, j)] += scale * state_.graph.gradient[e] * state_.graph.gradient[f] * (i == j ? 1.0 : 0.5);
      }
    }
  }

  const MarkerProblem& problem_;
  const Tree& tree_;
  State<T> state_;
  std::vector<Sums> sums_;
  std::vector<Vec3<T>> placed_, error_;
  std::vector<Damped<T>> damped_;
  std::vector<ClusterState<T>> clusters_;
  std::vector<T> task_stiffness_, task_error_;
  std::vector<std::pair<int, T>> slopes_;
};

}  // namespace jw
