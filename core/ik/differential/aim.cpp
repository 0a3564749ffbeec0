#include "ik/differential/aim.hpp"

#include <utility>

#include "kinematics/configuration.hpp"

namespace jw {
namespace {

constexpr double kPostureRate = 5;  // 1/s
// These are in joint space, by the largest coordinate: rad or m.
constexpr double kStandOff = 0.02;    // A twist stops this short of a singularity.
constexpr double kSingular = 2e-3;    // Nearer than this, which way leads off it cannot be told to first order.
constexpr double kLongestStep = 0.5;  // That a twist may ask for.
constexpr double kProbe = 1e-4;       // The step of a finite difference.

}  // namespace

Aim::Aim(const ServoProblem& problem, const TaskRows& rows, int most_rows)
    : room(problem.tree.nv),
      metric(problem.tree.nv),
      problem_(problem),
      rows_(rows),
      n_(problem.tree.nv),
      near_(n_),
      probe_(problem),
      spare_(n_),
      probe_q_(problem.tree.nq),
      lost_(problem.rows),
      scaled_(problem.rows),
      part_(problem.rows) {
  for (Numbers* numbers : {&velocity, &spare_velocity, &way_, &other_, &move_, &weakest_, &cautious_})
    numbers->resize(n_);
  room.reserve(most_rows + count_of(problem.tasks)), near_.reserve(most_rows + count_of(problem.tasks));
  for (const JointLimits& limits : problem.limits) {
    if (!limits.is_locked && limits.speed < kInfinity)
      run_up_ = max(run_up_, problem.dt * steps_from(limits, limits.speed));
  }
}

void Aim::begin(const double* q, const Pose<double>* targets, double time_left) noexcept {
  q_ = q, time_left_ = time_left, targets_ = targets, is_escaping = false, room.rows = 0, probe_.given = rows_.given;
  for (int i = 0; i < n_; ++i) {
    const JointLimits& limits = problem_.limits[i];
    room.lower[i] = limits.is_locked ? 0 : min(limits.lower - problem_.position(q, i), 0.0);
    room.upper[i] = limits.is_locked ? 0 : max(limits.upper - problem_.position(q, i), 0.0);
    velocity[i] = spare_velocity[i] = 0;
  }
}

// The greatest multiple of a displacement, in 1/s, at which every joint can still stop at its end.
double Aim::rate_for(const Numbers& displacement, bool limits_speed) const noexcept {
  double rate = 1 / problem_.dt;
  for (int i = 0; i < n_; ++i) {
    const JointLimits& limits = problem_.limits[i];
    const double distance = abs(displacement[i]);
    double speed = limits_speed ? limits.speed : kInfinity;
    if (rate * distance > min(kBrakingShare * limits.change, kBendShare * limits.bend)) {
      speed = min(speed, approach_speed(limits, distance, problem_.dt));
    }
    if (rate * distance > speed) rate = speed / distance;
  }
  return rate;
}

// Minimises |J x - wanted|^2 + damping * sum(curvature x^2) within the room. Where that fails, it gives 0 and false.
bool Aim::least_squares(const TaskRows& rows, QuadraticProgram& program, const Numbers& wanted, double damping,
                        Numbers& result) noexcept {
  rows.normal_matrix(program.hessian());
  for (int i = 0; i < n_; ++i) program.hessian()[i * n_ + i] += damping * rows.curvature[i];
  program.factor();
  rows.pull_back(wanted, result);
  program.solve(result.data());
  const bool is_solved = program.project(room, result.data());
  if (!is_solved) std::ranges::fill(result, 0.0);
  return is_solved;
}

// Solved over a short way, so that only the limits that are at hand count.
void Aim::exact_velocity(const TaskRows& rows, QuadraticProgram& program, const Numbers& twist,
                         Numbers& result) noexcept {
  const double time = min(problem_.dt, 1e-4 * problem_.least_weight / norm(twist));
  for (int r = 0; r < problem_.rows; ++r) scaled_[r] = twist[r] * time;
  least_squares(rows, program, scaled_, 0, result);
  for (double& entry : result) entry /= time;
}

void Aim::approach(const Numbers& error) noexcept {
  // Damping by the curvature makes the step settle on a target that is out of reach, where Gauss-Newton would chatter.
  // It fades out where the linear model both removes the error and can be trusted, so that tracking is exact.
  const double size = norm(error);
  double damping = 1;
  const bool is_near = std::ranges::all_of(rows_.gaps, [](const auto& gap) { return dot(gap, gap) < 0.1; });
  if (is_near) {
    least_squares(rows_, metric, error, 0, way_);
    double bent = 0;
    for (int i = 0; i < n_; ++i) bent += rows_.curvature[i] * way_[i] * way_[i];
    const double doubt = max(bent / (size * size + 1e-300), 10 * rows_.miss(error, way_, lost_) / (size + 1e-300));
    damping = size < 1e-10 * problem_.least_weight ? 0 : std::clamp(2 * doubt - 0.5, 0.0, 1.0);
  }
  const int unfenced = room.rows;
  if (damping > 0) {
    fence_edges(error);
    if (!least_squares(rows_, metric, error, damping, way_) && std::exchange(room.rows, unfenced) > unfenced) {
      least_squares(rows_, metric, error, damping, way_);
    }
  }
  const bool is_stalled = damping > 0 && largest(way_) < kSingular && rows_.miss(error, way_, lost_) > 0.9 * size;
  if (is_near && !is_stalled) {
    share_out(error);
    if (damping > 0 && !problem_.given_rows) dare(error, damping / 32);
  }
  room.rows = unfenced;
  if (is_stalled && escape(error)) return;
  const double soonest = 1 / time_left_, rate = min(rate_for(way_), soonest);
  add_scaled(velocity.data(), way_.data(), rate, n_);
  if (problem_.tasks.size() == 1 || rate == soonest) return;
  // A task that is nearly met, such as a standing foot's, is not slowed by one that has far to go.
  for (int t = 0; t < count_of(problem_.tasks); ++t) {
    rows_.pull_back(error, other_, t);
    metric.solve(other_.data());
    add_scaled(velocity.data(), other_.data(), max(min(rate_for(other_), soonest) - rate, 0.0), n_);
  }
}

// Near a singularity one joint has far to turn, and at its top speed it would hold all others back. So the way is cut
// to the best that the joints can do in the time that they need to reach their top speeds.
void Aim::share_out(const Numbers& error) noexcept {
  const double time = max(run_up_, time_left_);
  double share = 1;
  for (int i = 0; i < n_; ++i) share = min(share, problem_.limits[i].speed * time / (abs(way_[i]) + 1e-300));
  if (share == 1) return;
  near_.rows = 0;
  for (int i = 0; i < n_; ++i) {
    const double reach = problem_.limits[i].speed * time;
    near_.lower[i] = max(room.lower[i], -reach), near_.upper[i] = min(room.upper[i], reach);
  }
  for (int r = 0; r < room.rows; ++r) {  // What a row demands shrinks with the way.
    const double low = room.lower[n_ + r], high = room.upper[n_ + r];
    std::copy_n(room.row(r), n_, near_.add_row(min(low, share * low), max(high, share * high)));
  }
  rows_.pull_back(error, other_);
  metric.solve(other_.data());
  if (metric.project(near_, other_.data())) way_ = other_;
}

// The curvature is only a bound, and near a singularity it holds back the very joints that must move. So a way with
// less damping is taken, if it really ends nearer the targets. Given rows are linear, and cannot tell.
void Aim::dare(const Numbers& error, double damping) noexcept {
  const auto left_after = [&](const Numbers& way) {
    place_probe(way, 1);
    for (int r = 0; r < problem_.rows; ++r) lost_[r] = probe_.error[r] + error[r] - rows_.error[r];
    return norm(lost_);
  };
  const double left = left_after(cautious_ = way_);
  const bool is_solved = least_squares(rows_, metric, error, damping, way_);
  if (is_solved) share_out(error);
  if (!is_solved || left_after(way_) > 0.999 * left) way_ = cautious_;
}

// Limbs that share no joint each have their own edge.
void Aim::fence_edges(const Numbers& error) noexcept {
  rows_.normal_matrix(spare_.hessian());
  spare_.factor();
  if (!problem_.has_limbs) return fence_edge(error);
  for (const ServoProblem::Task& task : problem_.tasks) {
    for (int r = 0; r < problem_.rows; ++r) part_[r] = r >= task.first_row && r < task.end_row ? error[r] : 0;
    fence_edge(part_);
  }
}

// At the edge of reach two branches meet, such as elbow up and elbow down. If that edge is near, this adds a row to the
// room that keeps the joints on their side of it.
void Aim::fence_edge(const Numbers& error) noexcept {
  rows_.pull_back(error, way_);
  spare_.solve(way_.data());
  weakest_ = way_;  // Inverse iteration turns it to the motion that does least for the tasks.
  spare_.solve(weakest_.data());
  const double length = norm(weakest_);
  if (length < 1e-100) return;
  // With w = J^+ e, the gradient of -log |w| is (dJ/dq w)^T (J J^T)^-1 e / |w|^2, and its size is 1 / distance.
  other_ = weakest_;
  spare_.solve(other_.data());
  std::ranges::fill(scaled_, 0.0);
  rows_.miss(scaled_, other_, lost_);
  rows_.pull_back(lost_, other_);
  place_probe(weakest_, kProbe / length);
  probe_.differentiate();
  probe_.pull_back(lost_, move_);
  add_scaled(other_.data(), move_.data(), -1, n_);
  const double size = norm(other_) + 1e-300, distance = kProbe * length / size;
  // A wrist's singularity is no edge: there the weakest motion runs along it, not across.
  if (distance > 1 || abs(inner(other_.data(), weakest_.data(), n_)) < 0.4 * size * length) return;
  // Reach falls off with the square of the distance, which gives the target's own distance, if it is within reach.
  const double goal2 = distance * (distance + 2 * inner(other_.data(), way_.data(), n_) / size);
  // A joint limit may leave little room on this side. A target that needs more is sought on the other.
  const auto elbow = std::ranges::max_element(other_, {}, [](double x) { return abs(x); }) - other_.begin();
  const double here = distance + (other_[elbow] > 0 ? room.upper[elbow] : -room.lower[elbow]);
  const double beyond = room.upper[elbow] - room.lower[elbow] - here;
  // Only one joint's own edge is crossed. Any other shifts on the way, and the arm would shake before it.
  const bool is_narrow = abs(other_[elbow]) > 0.9 * size && here < 1 && beyond > 2 * here;
  const bool crosses = is_narrow && goal2 > here * here && rows_.miss(error, way_, lost_) < 0.01 * norm(error);
  const double keep = goal2 > 0 ? min(kStandOff, sqrt(goal2) / 2) : kStandOff;
  double* const row = crosses ? room.add_row(-kInfinity, -distance - here) : room.add_row(keep - distance, kInfinity);
  for (int i = 0; i < n_; ++i) row[i] = other_[i] / size;
}

double Aim::straight_rate(const Numbers& error) noexcept {
  exact_velocity(rows_, metric, error, way_);
  return min(rate_for(way_, false), 1 / time_left_);
}

double Aim::follow(const Numbers& twist) noexcept {
  exact_velocity(rows_, metric, twist, way_);
  const double speed = largest(way_), size = norm(twist);
  double share = 1, lost = rows_.miss(twist, way_, lost_);
  if (lost < 1e-4 * problem_.least_weight * norm(way_)) lost = 0;  // The floor under the normal matrix costs that much.
  if (speed > 1e-9) {
    // The joint speed that a twist needs grows as 1 / distance towards a singularity, so its growth gives the distance.
    place_probe(way_, kProbe / speed);
    probe_.differentiate();
    exact_velocity(probe_, spare_, twist, other_);
    const double distance = kProbe / (norm(other_) / norm(way_) - 1);
    share = min(1.0, kLongestStep / (speed * problem_.dt));
    if (abs(distance) < kSingular) {
      share = 0, lost_ = twist, lost = size;
    } else if (distance > 0 && distance < 1e3) {
      const double free = max(distance - kStandOff, 0.0);
      for (int i = 0; i < n_; ++i) other_[i] = way_[i] * (free / speed);
      share = min(share, min(rate_for(other_, false), 0.5 / problem_.dt) * free / speed);
    }
  }
  if (lost > 1e-3 * size && lost > 1e-9 * problem_.least_weight) {
    for (double& entry : lost_) entry *= 0.01 * problem_.least_weight / lost;
    if (escape(lost_)) return 0;
  }
  add_scaled(velocity.data(), way_.data(), share, n_);
  return share;
}

void Aim::place_probe(const Numbers& direction, double length) noexcept {
  for (int i = 0; i < n_; ++i) move_[i] = direction[i] * length;
  integrate(problem_.tree, q_, move_.data(), probe_q_.data());
  probe_.place(probe_q_.data());
  probe_.compare(targets_);
}

// A stretched arm that is asked to shorten has no gradient to follow. This tries bending it, both ways, along a motion
// that the Jacobian cannot see, and takes the way that recovers more of what is `lost`, (rows,), if any does.
bool Aim::escape(const Numbers& lost) noexcept {
  double* const hessian = spare_.hessian();
  const double blind = 100 * rows_.normal_matrix(hessian);
  for (int i = 0; i < n_; ++i) {
    const bool moves_a_task = hessian[i * n_ + i] > blind;
    other_[i] = moves_a_task ? std::sin(1.0 + i * i) : 0;  // In general position.
    hessian[i * n_ + i] += blind;
  }
  for (const auto& [constraint, multiplier] : metric.active()) {
    if (constraint >= n_) return false;
    hessian[constraint * n_ + constraint] += 1e12 * blind;
  }
  spare_.factor();
  for (int pass = 0; pass < 2; ++pass) {
    for (double& entry : other_) entry *= blind;
    spare_.solve(other_.data());
  }
  const double size = largest(other_);
  if (size < 1e-3) return false;
  double best = 1e-3 * norm(lost) * problem_.least_weight * kStandOff * kStandOff, chosen = 0;
  for (const double length : {kStandOff / size, -kStandOff / size}) {
    bool fits = true;
    for (int i = 0; i < n_; ++i) {
      fits = fits && other_[i] * length >= room.lower[i] - 1e-6 && other_[i] * length <= room.upper[i] + 1e-6;
    }
    if (!fits) continue;
    place_probe(other_, length);
    double gain = 0;
    for (int r = 0; r < problem_.rows; ++r) {
      const double moved = rows_.error[r] - probe_.error[r];
      gain += moved * (lost[r] - moved / 2);
    }
    if (gain > best) best = gain, chosen = length;
  }
  if (chosen == 0) return false;
  for (double& entry : other_) entry *= chosen;
  add_scaled(velocity.data(), other_.data(), rate_for(other_), n_);
  return is_escaping = true;
}

// Minimises |x - (posture - q)|^2 within the room, under a penalty on |J x|^2 so heavy that it acts as an equation.
void Aim::settle(const double* posture) noexcept {
  const Tree& tree = problem_.tree;
  double* const hessian = spare_.hessian();
  const double slack = 100 * rows_.normal_matrix(hessian);
  std::ranges::fill(other_, slack);
  for (const auto& joint : tree.quaternion_joints) {
    if (joint.is_free) std::fill_n(&other_[joint.v], 6, 0.0);
  }
  difference(tree, q_, posture, way_.data());
  for (int i = 0; i < n_; ++i) hessian[i * n_ + i] += other_[i];
  spare_.factor();
  const auto project = [&] {
    for (int i = 0; i < n_; ++i) way_[i] *= other_[i];
    spare_.solve(way_.data());
    return spare_.project(room, way_.data());
  };
  if (!project()) return;
  // The null space turns fast near a singularity, where a long step along it would overshoot. The equations'
  // multipliers, J x / slack, times their levers, say how fast.
  for (int r = 0; r < problem_.rows; ++r) {
    const double* const row = rows_.jacobian.data() + r * n_;
    scaled_[r] = inner(row, way_.data(), n_) / slack * largest({row, row + n_});
  }
  if (!project()) return;  // Again, to square the share that leaks into the tasks.
  const double rate = min(min(kPostureRate, 0.5 / (problem_.dt * (2 + norm(scaled_)))), 0.5 * rate_for(way_));
  add_scaled(spare_velocity.data(), way_.data(), rate, n_);
  add_scaled(velocity.data(), way_.data(), rate, n_);
}

}  // namespace jw
