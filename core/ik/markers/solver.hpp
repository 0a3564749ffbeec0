// Descends from a start to the nearest minimum of a marker fit: Newton's method with damping, an active set
// for the limits, and multipliers for the loops. Each lane is a problem of its own.
#pragma once

#include "ik/markers/system.hpp"
#include "kinematics/configuration.hpp"

namespace jw {

struct MarkerDescent {
  int iterations = 200;
  double tolerance = 3e-6;  // On a step, which is then still taken: Newton leaves about its square.
  bool near = true;         // The start is close to the minimum, so begin with the true Hessian.
  int bound_passes = 8;     // How often a step may be solved again as coordinates meet or leave their limits.
  bool rough = false;  // For searches: see MarkerSystem. Loops are soft too, since frozen joints may hold one open.
};

template <class T>
class MarkerSolver {
  using Flag = MaskOf<T>;

 public:
  explicit MarkerSolver(const MarkerProblem& problem)
      : system(problem),
        q(problem.tree.nq),
        frozen(problem.tree.nv),
        problem_(problem),
        tree_(problem.tree),
        trial_(tree_.nq),
        step_(tree_.nv),
        proposal_(tree_.nv),
        factors_(system.hessian),
        bounds_(tree_.nv),
        loops_(problem.closures.size()),
        loop_force_(problem.closures.size()) {}

  void descend(const MarkerDescent& options) noexcept {
    const bool hard = !options.rough;
    system.rough = options.rough;
    stiffness_ = hard ? kHardStiffness : 1.0;
    memory_ = hard ? 1.0 : 0.0;
    std::ranges::fill(loop_force_, Vec3<T>::zero());
    std::ranges::fill(loops_, LoopState{Vec3<T>::zero(), Vec3<T>::zero()});
    std::ranges::fill(step_, T(0.0));
    take_step(q);
    trial_ = q;

    Flag running(true);
    T damping(options.near ? 0.0 : 1e-3), rejections(0.0), last_gap(kInfinity), last_size(options.near ? 0.0 : 1.0);
    converged = Flag(false), iterations = T(0.0), cost = T(kInfinity);
    for (int iteration = 0; iteration < options.iterations && any(running); ++iteration) {
      iterations += select(running, T(1.0), T(0.0));
      const T trial_cost = system.evaluate(trial_.data());
      const T before = cost + loop_merit([&](int c) { return loops_[c].gap; });
      const T after = trial_cost + loop_merit([&](int c) { return system.loops[c].gap; });
      const T rounding = 2e-15 * sqrt(trial_cost) + 1e-14 * trial_cost + 1e-28;
      const Flag accept = running && (after <= before + rounding || rejections > kMostRejections);
      damping =
          select(accept, select(rejections > 0.0, damping, damping * 0.1), min(max(damping * 8.0, T(1e-4)), T(1e8)));
      rejections = select(accept, T(0.0), rejections + 1.0);
      cost = select(accept, trial_cost, cost);
      for (int i = 0; i < tree_.nq; ++i) q[i] = select(accept, trial_[i], q[i]);

      // A rejected step is shortened, and at last dropped for a new, more damped one.
      for (T& s : step_) s = select(rejections > kMostRejections, T(0.0), s * 0.3);
      Flag done(false);
      if (any(accept)) {
        system.differentiate(loop_force_.data());
        const Flag exact = propose(accept, last_size < kNewtonWithin, damping, options.bound_passes);
        const T gap = update_loops(accept);
        T size(0.0), turn(kLongestTurn), gain(0.0), change(0.0);
        for (int i = 0; i < tree_.nv; ++i) {
          size = max(size, abs(proposal_[i]));
          const T own = system.gradient()[i] * proposal_[i];
          gain += abs(own), change += own;
          if (problem_.coordinates[i].is_angle) turn = max(turn, abs(proposal_[i]));
        }
        const T shorten = kLongestTurn / turn;
        for (int i = 0; i < tree_.nv; ++i) step_[i] = select(accept, proposal_[i] * shorten, step_[i]);
        last_size = select(accept, size, last_size);
        // Damping, or Gauss-Newton's matrix, hides how far the minimum is. Along a flat valley the step need not
        // shrink, but the gain does.
        const Flag quadratic = (exact && damping < 1e-6) || Flag(options.rough);
        const T tolerance = options.tolerance * select(quadratic, T(1.0), select(damping > 1e-3, T(3e-4), T(3e-2)));
        done = accept && gain < kInfinity && (size < tolerance || (gain < 1e-2 * rounding && size < 1e-4));
        done = done && (gap < kClosed || last_gap < 2.0 * gap || Flag(!hard));  // Closed, or no longer closing.
        last_gap = select(accept, gap, last_gap);
        if (loops_.empty()) cost = select(done, max(cost + 0.5 * change, T(0.0)), cost);  // After that last step.
        converged = converged || (done && (gap < kClosed || Flag(!hard)));
      }
      take_step(trial_);
      for (int i = 0; i < tree_.nq; ++i) q[i] = select(done, trial_[i], q[i]);
      running = running && !done;
    }
    loop_gap = T(0.0);
    for (int c = 0; c < count_of(loops_); ++c) {
      const T squared = dot(loops_[c].gap, loops_[c].gap);
      cost += 0.5 * (hard ? 1e3 : 1.0) * squared;
      if (hard) loop_gap = max(loop_gap, sqrt(squared));
    }
  }

  static constexpr double kClosed = 1e-8;  // m, before the last step.

  MarkerSystem<T> system;
  std::vector<T> q;          // The start, and then the solution.
  std::vector<char> frozen;  // Coordinates to leave as they are.
  T cost, iterations;
  T loop_gap;  // The widest gap in a loop that should be closed exactly.
  Flag converged;

 private:
  static constexpr double kHardStiffness = 1e6;  // Each iteration shrinks a gap by about this factor.
  static constexpr double kNewtonWithin = 0.15;  // Farther out, Gauss-Newton's steps are the better ones.
  static constexpr double kLongestTurn = 1.0;
  static constexpr double kMostRejections = 2;

  struct Bound {
    Flag pinned, for_good;
    T offset;  // The step to the bound that it is pinned to.
  };
  struct LoopState {
    Vec3<T> gap, predicted;  // At q, and after the step according to its linear model.
  };

  void take_step(std::vector<T>& result) noexcept {
    integrate(tree_, q.data(), step_.data(), result.data());
    for (int i = 0; i < tree_.nv; ++i) {
      if (const int at = tree_.position[i]; at >= 0)
        result[at] = min(system.upper[i], max(system.lower[i], result[at]));
    }
  }

  // The loops' part of an augmented Lagrangian for which the step is a descent direction. It is far softer
  // than the stiffness in the step, since that would reject every step along a curved constraint.
  template <class F>
  T loop_merit(F&& gap_of) const noexcept {
    T merit(0.0);
    for (int c = 0; c < count_of(loops_); ++c) {
      const Vec3<T> miss = gap_of(c) - loops_[c].predicted;
      merit += dot(loop_force_[c], gap_of(c)) + 0.5 * dot(miss, miss);
    }
    return merit;
  }

  // The force in a loop if its gap were `gap`. An exact loop adds to its force; a soft one is a spring.
  Vec3<T> force_at(int c, const Vec3<T>& gap) const noexcept { return loop_force_[c] * memory_ + gap * stiffness_; }

  // Returns the widest gap. One that the step would leave counts far more, since the last step is not checked.
  T update_loops(const Flag& accept) noexcept {
    T widest(0.0);
    for (int c = 0; c < count_of(loops_); ++c) {
      const auto& loop = system.loops[c];
      Vec3<T> predicted = loop.gap;
      for (int i : problem_.closures[c].coordinates) predicted += loop.slope[i] * proposal_[i];
      loop_force_[c] = select(accept, force_at(c, predicted), loop_force_[c]);
      loops_[c] = {select(accept, loop.gap, loops_[c].gap), select(accept, predicted, loops_[c].predicted)};
      widest = max(widest, sqrt(dot(loop.gap, loop.gap) + 1e8 * dot(predicted, predicted)));
    }
    return widest;
  }

  // Minimises the quadratic model within the limits, in the lanes that are `wanted`. Returns those in which the
  // true Hessian served.
  Flag propose(const Flag& wanted, Flag exact, const T& damping, int passes) noexcept {
    for (int i = 0; i < tree_.nv; ++i) {
      const Flag fixed = Flag(frozen[i] != 0) || system.upper[i] <= system.lower[i];
      const T slope = system.gradient()[i];
      bounds_[i] = {fixed || (room_below(i) < kAtBound && slope > 0.0) || (room_above(i) < kAtBound && slope < 0.0),
                    fixed, T(0.0)};
    }
    system.find_hessian(select(exact, T(1.0), T(0.0)));
    for (int pass = 0; pass < passes; ++pass) {
      if (const Flag positive = factor(damping); any(wanted && exact && !positive)) {
        exact = exact && positive;
        system.find_hessian(select(exact, T(1.0), T(0.0)));
        factor(damping);
      }
      solve();
      if (!any(wanted && revise_bounds())) break;
    }
    for (int i = 0; i < tree_.nv; ++i) proposal_[i] = select(bounds_[i].pinned, bounds_[i].offset, proposal_[i]);
    return exact;
  }

  Flag factor(const T& damping) noexcept {
    for (int slot : problem_.pattern.slots()) factors_[slot] = system.hessian[slot];
    for (int i = 0; i < tree_.nv; ++i) {
      // The floor leaves a direction that nothing observes where it is.
      T& diagonal = factors_[slot_of(i, i)];
      diagonal =
          select(bounds_[i].pinned, T(kPinned), diagonal + abs(diagonal) * (damping + 1e-10) + damping * 1e-6 + 1e-13);
    }
    system.add_loops(factors_.data(), stiffness_);
    return problem_.pattern.factor(factors_.data());
  }

  void solve() noexcept {
    for (int i = 0; i < tree_.nv; ++i) proposal_[i] = kPinned * bounds_[i].offset - system.gradient()[i];
    for (int c = 0; c < count_of(loops_); ++c) {
      const Vec3<T> extra = force_at(c, system.loops[c].gap) - loop_force_[c];
      for (int i : problem_.closures[c].coordinates) proposal_[i] -= dot(system.loops[c].slope[i], extra);
    }
    problem_.pattern.solve(factors_.data(), proposal_.data());
  }

  // Pins what would cross a limit, and frees what pulls away from one: the tiny step of a pinned coordinate
  // has the sign of the force on it. Returns the lanes that changed.
  Flag revise_bounds() noexcept {
    Flag changed(false);
    for (int i = 0; i < tree_.nv; ++i) {
      Bound& bound = bounds_[i];
      if (frozen[i]) continue;
      const T step = proposal_[i], below = room_below(i), above = room_above(i);
      const Flag crosses = !bound.pinned && (step < -below || step > above);
      const Flag leaves = bound.pinned && !bound.for_good && select(below < kAtBound, step, -step) > 0.0;
      bound = {crosses || (bound.pinned && !leaves), bound.for_good || crosses,
               select(crosses, select(step < 0.0, -below, above), bound.offset)};
      changed = changed || crosses || leaves;
    }
    return changed;
  }

  static constexpr double kAtBound = 1e-12;
  JW_INLINE T room_below(int i) const {
    return tree_.position[i] < 0 ? T(kInfinity) : q[tree_.position[i]] - system.lower[i];
  }
  JW_INLINE T room_above(int i) const {
    return tree_.position[i] < 0 ? T(kInfinity) : system.upper[i] - q[tree_.position[i]];
  }

  const MarkerProblem& problem_;
  const Tree& tree_;
  std::vector<T> trial_, step_, proposal_, factors_;
  std::vector<Bound> bounds_;
  std::vector<LoopState> loops_;
  std::vector<Vec3<T>> loop_force_;
  double stiffness_ = 0, memory_ = 0;
};

}  // namespace jw
