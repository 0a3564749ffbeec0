// Fits one frame after another, each from the last, in constant memory.
#pragma once

#include "ik/markers/search.hpp"
#include "ik/markers/tracking.hpp"

namespace jw {

class MarkerStream {
 public:
  explicit MarkerStream(const MarkerProblem& problem)
      : problem(problem),
        q(problem.start),
        solver_(problem),
        lanes_(problem),
        search_(problem, lanes_),
        continuity_(problem),
        last_(q),
        scratch_(q) {}

  // `frame` is a trial of one frame. Leaves the result in the public members, and writes each marker's distance and
  // kept weight.
  void step(const MarkerTrial& frame, double* distance, double* kept_weight) {
    const double last_cost = cost;
    last_ = solver_.q = q;
    solver_.system.load(frame, [](int) { return 0; });
    solver_.descend({});
    take();
    const bool failed = status != FitStatus::kConverged, is_first = last_cost != last_cost;
    if (failed || (cost > kExactFit && (is_first || jumps(cost, last_cost, separation(problem, q, last_, scratch_))))) {
      solver_.q = is_first ? problem.start : q;
      search_.search(frame, 0, solver_.q);
      solver_.descend({});
      const bool has_gaps = count_seen(problem, frame, 0) < problem.markers.size();
      if (is_first || failed || justifies_jump(solver_.cost, cost, has_gaps)) take();
    }
    continuity_.follow(q);
    solver_.system.evaluate(q.data());
    for (int m = 0; m < count_of(problem.markers); ++m) {
      distance[m] = solver_.system.distance(m), kept_weight[m] = solver_.system.kept_weight(m);
    }
  }

  const MarkerProblem& problem;
  std::vector<double> q;
  double cost = kNaN;
  int iterations = 0;
  FitStatus status = FitStatus::kNotConverged;

 private:
  void take() {
    q = solver_.q, cost = solver_.cost, iterations = static_cast<int>(solver_.iterations),
    status = status_of(solver_, 0);
  }

  MarkerSolver<double> solver_;
  MarkerSolver<Pack> lanes_;
  MarkerSearch search_;
  Continuity continuity_;
  std::vector<double> last_, scratch_;
};

}  // namespace jw
