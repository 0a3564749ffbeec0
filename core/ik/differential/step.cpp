#include "ik/differential/step.hpp"

#include "ik/differential/ramp.hpp"
#include "kinematics/configuration.hpp"

namespace jw {

DifferentialSolver::DifferentialSolver(ServoProblem problem_, bool keeps_direction, const CollisionScene* scene,
                                       Numbers clearances)
    : problem(std::move(problem_)),
      n_(problem.tree.nv),
      keeps_direction_(keeps_direction),
      rows_(problem),
      aim_(problem, rows_, CollisionGuard::kMostRows),
      targets_(problem.tasks.size()),
      ranges_(n_),
      allowed_(n_),
      directed_(n_ + 1),
      straight_(n_ + 1),
      extended_(n_ + 1) {
  if (scene) guard_.emplace(problem, *scene, std::move(clearances));
  for (Numbers* numbers : {&twist_, &error_, &command_, &missed_}) numbers->resize(problem.rows);
  for (Numbers* numbers : {&velocity, &braking_, &rest_, &move_}) numbers->resize(n_);
  for (int i = 0; i <= n_; ++i) straight_.hessian()[i * (n_ + 1) + i] = 1;
  straight_.factor();
  reserve(0);
}

void DifferentialSolver::reserve(int constraints) {
  const int rows = constraints + CollisionGuard::kMostRows;
  allowed_.reserve(rows), directed_.reserve(rows + problem.rows), met.reserve(5 * n_ + rows + 1);
}

const Numbers& DifferentialSolver::jacobian_at(const double* q) noexcept {
  rows_.given = {};
  rows_.place(q), rows_.compare(rows_.poses.data()), rows_.differentiate();
  return rows_.jacobian;
}

StepStatus DifferentialSolver::step(const ServoRequest& request, double* next_q) noexcept {
  read_command(request);
  find_ranges(request);
  aim_.begin(request.q, targets_.data(), request.time_left);
  if (guard_) guard_->look(rows_.state, request.q, request.v, aim_.room);

  double share = 1;
  const bool has_error = request.has_poses || problem.frames < count_of(problem.tasks);
  if (keeps_direction_) {
    if (has_error) add_scaled(twist_.data(), error_.data(), aim_.straight_rate(error_), problem.rows);
    if (request.twists) command_ = twist_;
    share = aim_.follow(twist_);
  } else {
    if (request.twists) aim_.follow(twist_);
    if (has_error) aim_.approach(error_);
  }
  if (request.posture) aim_.settle(request.posture);

  if (problem.limits_jerk && choose_velocity(request, share, true)) share = ease(request);
  bool is_feasible = choose_velocity(request, share, false);
  if (!is_feasible) velocity = braking_;
  if (guard_) is_feasible &= guard_->secure(braking_, velocity);
  is_feasible &= list_limits(request);
  const StepStatus status = judge(request, is_feasible);
  advance(request.q, next_q);
  return status == StepStatus::kSolved && !has_arrived(request) ? StepStatus::kScaled : status;
}

StepStatus DifferentialSolver::brake(const ServoRequest& request, double* next_q) noexcept {
  find_ranges(request);
  velocity = braking_, scale = 0, met.clear(), rows_.given = {};
  advance(request.q, next_q);
  std::ranges::fill(rows_.gaps, Six<double>{{kNaN, kNaN, kNaN}, {kNaN, kNaN, kNaN}});
  return StepStatus::kInvalidTarget;
}

// Splits the command into a twist, and the error that the twist would leave after this step.
void DifferentialSolver::read_command(const ServoRequest& request) noexcept {
  rows_.given = request.given;
  rows_.place(request.q);
  for (int t = 0; t < count_of(targets_); ++t) {
    targets_[t] = request.has_poses || t >= problem.frames ? request.targets[t] : rows_.poses[t];
  }
  rows_.compare(targets_.data());
  rows_.differentiate();
  std::ranges::fill(twist_, 0.0);
  for (int t = 0; request.twists && t < problem.frames; ++t) {
    rows_.weigh(t, Six<double>::load(request.twists + 6 * t), twist_.data());
  }
  for (int r = 0; r < problem.rows; ++r) {
    error_[r] = rows_.error[r] - (request.has_poses ? twist_[r] * problem.dt : 0);
    command_[r] = twist_[r] + error_[r] / request.time_left;
  }
}

void DifferentialSolver::find_ranges(const ServoRequest& request) noexcept {
  const double kept = 1 - 1 / max(steps_to_rest(problem, request.v), 1.0);
  for (int i = 0; i < n_; ++i) {
    const JointLimits& limits = problem.limits[i];
    const double q = problem.position(request.q, i), v = request.v[i];
    SpeedRange& range = ranges_[i] = {limits, q, v, problem.dt};
    double slower = v * kept;
    if (problem.limits_jerk) {
      const Ramp ramp(limits, problem.dt);
      range = ramp.range(range, q, v, change(request, i)), slower = v + ramp.towards(0, v, change(request, i));
    }
    // The return from outside a limit is no part of braking: it might run into something.
    const bool returns = range.is_outside && !range.is_doomed;
    braking_[i] = std::clamp(slower, returns ? -limits.speed : range.low, returns ? limits.speed : range.high);
  }
}

// The velocities of this step; or with `is_goal`, those that are worth heading for over the next ones.
void DifferentialSolver::allow(const ServoRequest& request, bool is_goal) noexcept {
  for (int i = 0; i < n_; ++i) {
    const auto most = [&](double room) {
      return min(problem.limits[i].speed, approach_speed(problem.limits[i], room, problem.dt));
    };
    allowed_.lower[i] = is_goal ? -most(-aim_.room.lower[i]) : ranges_[i].low;
    allowed_.upper[i] = is_goal ? most(aim_.room.upper[i]) : ranges_[i].high;
  }
  allowed_.rows = 0;
  for (int r = 0; r < request.constraints; ++r) {
    // Rows of one size, so that one tolerance suits them all.
    const double* const row = request.matrix + static_cast<std::size_t>(r) * n_;
    const double size = max(largest({row, row + n_}), 1e-100);
    std::transform(row, row + n_, allowed_.add_row(request.lower[r] / size, request.upper[r] / size),
                   [&](double entry) { return entry / size; });
  }
}

// Maximises alpha, up to `most`, with J v = alpha * twist. The last unknown is alpha times the joint speed that the
// twist needs. Its free minimum lies so far beyond its bound that the least velocity comes second.
bool DifferentialSolver::keep_direction(double most) noexcept {
  const double speed = max(largest(aim_.velocity), 1e-6), unit = most > 0 ? speed / most : 1;
  directed_.rows = 0;
  std::copy_n(allowed_.lower.begin(), n_, directed_.lower.begin());
  std::copy_n(allowed_.upper.begin(), n_, directed_.upper.begin());
  directed_.lower[n_] = 0, directed_.upper[n_] = most * unit;
  for (int r = 0; r < allowed_.rows; ++r) {
    *std::copy_n(allowed_.row(r), n_, directed_.add_row(allowed_.lower[n_ + r], allowed_.upper[n_ + r])) = 0;
  }
  for (int r = 0; r < problem.rows; ++r) {
    double* const row = directed_.add_row(0, 0);
    *std::copy_n(rows_.jacobian.data() + r * n_, n_, row) = -twist_[r] / unit;
    for (int i = 0; i <= n_; ++i) row[i] /= problem.least_weight;
  }
  std::ranges::copy(aim_.spare_velocity, extended_.begin());
  extended_[n_] = 1e3 * speed;
  if (!straight_.project(directed_, extended_.data())) return false;
  std::copy_n(extended_.begin(), n_, velocity.begin());
  return true;
}

bool DifferentialSolver::choose_velocity(const ServoRequest& request, double share, bool is_goal) noexcept {
  for (const double urge : {1.0, 0.1, 0.0}) {
    allow(request, is_goal);
    if (guard_ && is_goal == problem.limits_jerk) guard_->steer(is_goal ? rest_ : braking_, urge, allowed_);
    if (keeps_direction_ && !aim_.is_escaping && keep_direction(share)) return true;
    velocity = aim_.velocity;
    if (aim_.metric.project(allowed_, velocity.data())) return true;
    if (!guard_) break;
  }
  return false;
}

// Heading straight for a velocity would overshoot it, as the acceleration cannot end at once. This aims at a step on
// the way to `velocity`, with all joints in proportion, and returns the share of the twist that the step has.
double DifferentialSolver::ease(const ServoRequest& request) noexcept {
  double pace = 1, turn = 1;
  for (int i = 0; i < n_; ++i) {
    const JointLimits& limits = problem.limits[i];
    const double gap = abs(move_[i] = velocity[i] - request.v[i]);
    if (gap > 0) pace = min(pace, min(limits.change, stopping_speed(gap, kBrakingShare * limits.bend, 1)) / gap);
  }
  for (int i = 0; i < n_; ++i) {
    move_[i] = move_[i] * pace - change(request, i);
    turn = min(turn, problem.limits[i].bend / (abs(move_[i]) + 1e-300));
  }
  for (int i = 0; i < n_; ++i) aim_.velocity[i] = request.v[i] + change(request, i) + turn * move_[i];
  aim_.spare_velocity = aim_.velocity;
  rows_.miss(twist_, aim_.velocity, missed_);
  const double size2 = inner(twist_.data(), twist_.data(), problem.rows) + 1e-300;
  return max(1 - inner(missed_.data(), twist_.data(), problem.rows) / size2, 0.0);
}

// Returns whether the caller's constraints hold.
bool DifferentialSolver::list_limits(const ServoRequest& request) noexcept {
  met.clear();
  for (int i = 0; i < n_; ++i) {
    const int kinds = ranges_[i].kinds_met(problem.limits[i], request.v[i], change(request, i), velocity[i]);
    for (int bit = 0; kinds >> bit; ++bit) {
      if ((kinds >> bit) & 1) met.push_back(8 * i + bit);
    }
  }
  bool all_hold = true;
  int stopped_by = guard_ ? guard_->stopped_by() : -1;
  for (int r = 0; r < allowed_.rows; ++r) {
    const double value = inner(allowed_.row(r), velocity.data(), n_);
    const double slack = min(value - allowed_.lower[n_ + r], allowed_.upper[n_ + r] - value);
    if (slack > 1e-6) continue;
    if (r < request.constraints) {
      met.push_back(8 * r + 5), all_hold &= slack >= -kLimitTolerance;
    } else {
      const int pair = guard_->pair_of_row(r - request.constraints);
      met.push_back(8 * pair + 6);
      if (pair == stopped_by) stopped_by = -1;
    }
  }
  if (stopped_by >= 0) met.push_back(8 * stopped_by + 6);
  return all_hold;
}

StepStatus DifferentialSolver::judge(const ServoRequest& request, bool is_feasible) noexcept {
  // A micrometre of a pose, or ten a second of a twist, is beneath notice.
  const double negligible = problem.least_weight * (request.has_poses ? 1e-6 / request.time_left : 1e-5);
  const double size = norm(command_), missed = rows_.miss(command_, velocity, missed_);
  const bool is_met = missed <= 1e-4 * size + negligible;
  const double along = size > 1e-100 ? 1 - inner(missed_.data(), command_.data(), problem.rows) / (size * size) : 1;
  scale = is_met && size <= negligible ? 1 : std::clamp(along, 0.0, 1.0);

  if (!is_feasible || std::ranges::any_of(ranges_, &SpeedRange::is_doomed)) return StepStatus::kNoSolution;
  if (std::ranges::any_of(ranges_, &SpeedRange::is_outside) || (guard_ && guard_->is_too_close())) {
    return StepStatus::kRecovering;
  }
  if (is_met) return StepStatus::kSolved;
  if (keeps_direction_) {
    for (int r = 0; r < problem.rows; ++r) missed_[r] = command_[r] * scale;
    if (rows_.miss(missed_, velocity, missed_) > 1e-7 * scale * size + 1e-8 * problem.least_weight) {
      return StepStatus::kDeflected;
    }
  }
  const bool is_speeding_up = std::ranges::any_of(met, [](int code) { return code % 8 == 3 || code % 8 == 4; });
  return largest(velocity) < 1e-3 && scale < 0.01 && !is_speeding_up ? StepStatus::kStuck : StepStatus::kScaled;
}

// A long step can give the very twist that a pose asks for, and still curve off it.
bool DifferentialSolver::has_arrived(const ServoRequest& request) const noexcept {
  constexpr double kArrived = 1e-3;  // m and rad, together
  for (int t = 0; t < count_of(targets_); ++t) {
    const bool has_target = request.has_poses || t >= problem.frames;
    if (has_target && dot(rows_.gaps[t], rows_.gaps[t]) > kArrived * kArrived) return false;
  }
  return true;
}

void DifferentialSolver::advance(const double* q, double* next_q) noexcept {
  for (int i = 0; i < n_; ++i) move_[i] = velocity[i] * problem.dt;
  integrate(problem.tree, q, move_.data(), next_q);
  for (int i = 0; i < n_; ++i) {
    const JointLimits& limits = problem.limits[i];
    const int at = problem.tree.position[i];
    if (at < 0 || limits.is_locked) continue;
    const double inside = std::clamp(next_q[at], limits.lower, limits.upper);
    if (abs(inside - next_q[at]) < 1e-12) next_q[at] = inside;  // Rounding.
  }
  rows_.place(next_q);
  rows_.compare(targets_.data());
}

}  // namespace jw
