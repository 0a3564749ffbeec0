// One solution a target: a descent from the start, and restarts where that fails. Each lane works on its own target.
#pragma once

#include "ik/pose/branch_search.hpp"

namespace jw {

struct PoseSolver {
  const PoseProblem& problem;
  DescentSettings settings;
  int restarts;
  std::uint64_t seed;
  const BranchMethod* branches;  // If the arm's branches can be listed, the nearest is tried early.
};

// Arrays with a row for each target.
struct PoseAnswers {
  double *q, *start, *position_error, *orientation_error;  // (nq), (nq), (targets), (targets)
  std::int32_t *iterations, *restarts;
  std::uint8_t* stop;  // A PoseDescent::Stop
  bool* start_moved;
};

// Where a batch's inputs are. A stride of 0 gives all the same start.
struct PoseRequests {
  const Pose<double>* targets;
  const double* starts;
  std::size_t start_stride;
};

class PoseSearch {
 public:
  // Solves targets first .. end - 1. `history` gets, for each iteration: the restart, both errors, and q.
  void solve(const PoseSolver& solver, const PoseRequests& requests, std::size_t first, std::size_t end,
             const PoseAnswers& answers, std::vector<double>* history = nullptr);

 private:
  struct Job {
    std::size_t n;
    int restart, successes, last_restart;
    double best;  // Cost, until there is a success; then distance from the start.
    bool polishing, is_proposed;
    std::vector<double> start, origin;  // The user's, within the limits; and that of the running descent.
  };

  void begin(int lane, std::size_t n);
  void load(int lane, const double* q, int patience);
  void record(int lane);
  bool go_on(int lane);
  void trace(int lane, std::vector<double>& history);

  const PoseSolver* solver_ = nullptr;
  bool takes_closed_form_ = false;
  PoseRequests requests_;
  PoseAnswers answers_;
  PoseDescent descent_;
  BranchSearch branches_;
  Job jobs_[kLanes];
  std::vector<double> q_, scratch_;
};

}  // namespace jw
