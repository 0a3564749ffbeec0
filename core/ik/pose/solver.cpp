#include "ik/pose/solver.hpp"

#include "base/interrupt.hpp"

namespace jw {
namespace {

constexpr double kNear = 0.1;  // Rad: no other branch is looked for if the first descent moves less.
// A restart lands anywhere, so after its success some more are tried, and the nearest is kept.
constexpr int kMoreRestarts = 3;

// Short or damped steps are slow by choice, so slow progress from the user's start is no reason to leave it.
int first_patience(const PoseSolver& solver) noexcept {
  const DescentSettings& settings = solver.settings;
  const bool is_slow = settings.step < 1 || (!settings.adapts_damping && settings.damping > 0);
  return is_slow || solver.restarts == 0 ? PoseDescent::kToTheEnd : 2 * PoseDescent::kPatience;
}

int restart_patience(const PoseSolver& solver) noexcept {
  return static_cast<int>(PoseDescent::kPatience / std::clamp(solver.settings.step, 1e-6, 1.0));
}

}  // namespace

void PoseSearch::solve(const PoseSolver& solver, const PoseRequests& requests, std::size_t first, std::size_t end,
                       const PoseAnswers& answers, std::vector<double>* history) {
  solver_ = &solver, requests_ = requests, answers_ = answers;
  // One who sets the steps, or watches them, wants the descent itself.
  const DescentSettings& settings = solver.settings;
  takes_closed_form_ = solver.branches && solver.restarts > 0 && !history && settings.adapts_damping &&
                       !settings.adapts_step && settings.step == 1 && settings.form == Reference::kWorldAligned &&
                       settings.max_iterations >= DescentSettings().max_iterations;
  descent_.reset(solver.problem, solver.settings);
  q_.resize(solver.problem.tree.nq), scratch_.resize(solver.problem.tree.nv);
  int running = 0;
  for (; running < kLanes && first < end; ++running) begin(running, first++);
  for (unsigned rounds = 1; running > 0; ++rounds) {
    if (rounds % 64 == 0) checkpoint();
    const Mask stopped = descent_.iterate();
    for (int l = 0; l < kLanes; ++l) {
      if (history && (lane(stopped, l) || descent_.is_running(l))) trace(l, *history);
      if (!lane(stopped, l)) continue;
      record(l);
      if (go_on(l)) continue;
      if (first < end) {
        begin(l, first++);
      } else {
        --running;
      }
    }
  }
}

void PoseSearch::begin(int lane, std::size_t n) {
  Job& job = jobs_[lane];
  job.n = n, job.restart = job.successes = 0, job.last_restart = solver_->restarts;
  job.best = kInfinity, job.polishing = false;
  const double* const given = requests_.starts + n * requests_.start_stride;
  job.start.assign(given, given + q_.size());
  answers_.start_moved[n] = solver_->settings.keeps_limits && solver_->problem.move_inside(job.start.data());
  answers_.iterations[n] = 0;
  job.origin = job.start;
  job.is_proposed = takes_closed_form_ &&
                    branches_.propose_nearest(*solver_->branches, requests_.targets[n], job.start.data(), q_.data());
  load(lane, job.is_proposed ? q_.data() : job.start.data(), first_patience(*solver_));
}

void PoseSearch::load(int lane, const double* q, int patience) {
  descent_.load(lane, requests_.targets + jobs_[lane].n * solver_->problem.targets, q, patience);
}

// Keeps the lane's result if it is the best for its target so far.
void PoseSearch::record(int lane) {
  const PoseProblem& problem = solver_->problem;
  Job& job = jobs_[lane];
  answers_.iterations[job.n] += descent_.iterations(lane), answers_.restarts[job.n] = job.restart;
  const PoseDescent::Stop stop = descent_.stop(lane);
  const bool solved = stop == PoseDescent::Stop::kSolved;
  descent_.read(lane, q_.data());
  if (solver_->settings.keeps_limits) {
    problem.choose_turns(q_.data(), job.start.data());
  } else {
    problem.unwind(q_.data(), job.start.data());
  }
  const double score = solved ? problem.squared_distance(q_.data(), job.start.data()) : descent_.cost(lane);
  if (solved && job.successes++ == 0) {
    job.best = kInfinity;
    job.last_restart = std::min(job.last_restart, job.restart ? job.restart + kMoreRestarts : 0);
  }
  if ((!solved && job.successes > 0) || (job.restart > 0 && !(score < job.best))) return;
  job.best = score;
  std::ranges::copy(q_, answers_.q + job.n * q_.size());
  for (int t = 0; t < problem.targets; ++t) {
    answers_.position_error[job.n * problem.targets + t] = descent_.position_error(lane, t);
    answers_.orientation_error[job.n * problem.targets + t] = descent_.orientation_error(lane, t);
  }
  if (solved || !job.polishing) answers_.stop[job.n] = static_cast<std::uint8_t>(stop);
  if (!job.polishing) std::ranges::copy(job.origin, answers_.start + job.n * q_.size());
}

// Starts the lane's next descent for the same target, if one is called for.
bool PoseSearch::go_on(int lane) {
  const PoseProblem& problem = solver_->problem;
  Job& job = jobs_[lane];
  if (job.polishing || solver_->restarts == 0 || (job.is_proposed && job.restart == 0 && job.successes > 0))
    return false;
  if (job.restart == 0 && solver_->branches && (job.successes == 0 || job.best > kNear * kNear)) {
    branches_.find(*solver_->branches, requests_.targets[job.n], job.start.data(), false);
    if (const auto& found = branches_.branches(); !found.empty() && !found[0].outside) {
      if (job.successes > 0 && sqrt(found[0].distance2) > sqrt(job.best) - 1e-3) return false;
      job.origin.assign(branches_.q(found[0]), branches_.q(found[0]) + q_.size());
      job.last_restart = ++job.restart;
      load(lane, job.origin.data(), PoseDescent::kPatience);
      return true;
    }
  }
  if (job.restart < job.last_restart) {
    problem.draw(job.start.data(), solver_->seed, ++job.restart, job.origin.data(), scratch_.data());
    load(lane, job.origin.data(), restart_patience(*solver_));
    return true;
  }
  if (job.successes > 0) return false;
  job.polishing = true;  // Restarts give up early, so the best of them is not yet the nearest pose.
  load(lane, answers_.q + job.n * q_.size(), PoseDescent::kToTheEnd);
  return true;
}

void PoseSearch::trace(int lane, std::vector<double>& history) {
  double position = 0, orientation = 0;
  for (int t = 0; t < solver_->problem.targets; ++t) {
    position = max(position, descent_.position_error(lane, t));
    orientation = max(orientation, descent_.orientation_error(lane, t));
  }
  descent_.read(lane, q_.data());
  history.insert(history.end(), {static_cast<double>(jobs_[lane].restart), position, orientation});
  history.insert(history.end(), q_.begin(), q_.end());
}

}  // namespace jw
