#include "ik/retarget/follower.hpp"

#include <algorithm>

#include "kinematics/configuration.hpp"

namespace jw {
namespace {

using GoalKind = FollowProblem::Kind;

constexpr double kLongestMove = 0.25;  // rad or m, of one iteration
constexpr double kWatched = 0.015;     // m beyond its clearance: a pair this near becomes a constraint.
constexpr double kLow = 0.01;          // m: likewise, for a foot and the floor.
constexpr double kParting = 0.01;      // m: the most that an iteration must gain on an overlap.
constexpr double kTouching = 2e-4;     // m: a way that comes this near to a shape is not free.
constexpr int kBoldIterations = 5;     // After these the step is damped, as a goal must be out of reach.

}  // namespace

Follower::Follower(const FollowProblem& problem, const double* start)
    : problem_(problem),
      tree_(problem.tree),
      n_(tree_.nv),
      q_(start, start + tree_.nq),
      last_(q_),
      last_step_(n_),
      moved_(n_),
      astray_(n_),
      step_(n_),
      program_(n_),
      limits_(n_),
      columns_(n_),
      moment_(tree_.axes.size()),
      offsets_(problem.goals.size(), Vector::zero()),
      reached_(offsets_),
      mass_(tree_.axes.size()) {
  state_.resize(tree_);
  if (problem.scene) work_.bind(*problem.scene), sweep_.bind(*problem.scene), work_.remember(), sweep_.remember();
  limits_.reserve(count_of(problem.balls) + count_of(problem.clearances)), watched_.reserve(problem.clearances.size());
  for (int k = count_of(tree_.axes) - 1; k > 0; --k)
    mass_[tree_.axes[k].parent] += mass_[k] += tree_.axes[k].inertia.mass;
  for (const FollowProblem::Goal& goal : problem.goals) {
    std::vector<char> moves(n_, goal.kind == GoalKind::kMassCentre);
    for (const Point& end : {goal.to, goal.from}) {
      for_terms_above(tree_, end.axis, [&](int t) { moves[tree_.terms[t].coordinate] = 1; });
    }
    std::vector<int>& movers = movers_.emplace_back();
    for (int i = 0; i < n_; ++i) {
      if (moves[i] && problem.joints[i].lower < problem.joints[i].upper) movers.push_back(i);
    }
  }
}

void Follower::place() noexcept {
  place_all(tree_, state_, q_.data());
  scale_twists(tree_, state_);
  if (problem_.scene) work_.place(state_);
}

// Returns the goal's present value, and leaves its derivative in `columns_`.
Vector Follower::find_columns(const FollowProblem::Goal& goal, const std::vector<int>& movers) noexcept {
  if (goal.kind == GoalKind::kDirection && goal.to.axis == goal.from.axis) {
    const Vector span = state_.pose[goal.to.axis].R * (goal.to.location - goal.from.location);
    const Vector along = span * (1 / sqrt(dot(span, span) + 1e-300));
    for (const int i : movers) columns_[i] = Vector::zero();
    for_terms_above(tree_, goal.to.axis,
                    [&](int t) { columns_[tree_.terms[t].coordinate] += cross(state_.term_twist[t].angular, along); });
    return along;
  }
  std::ranges::fill(columns_, Vector::zero());
  if (goal.kind == GoalKind::kMassCentre) {
    std::ranges::fill(moment_, Vector::zero());
    for (int k = count_of(tree_.axes) - 1; k > 0; --k) {
      const Axis& axis = tree_.axes[k];
      moment_[k] += (state_.pose[k] * axis.inertia.centre) * axis.inertia.mass;
      moment_[axis.parent] += moment_[k];
    }
    for (int t = 0; t < count_of(tree_.terms); ++t) {
      const auto& [axis, coordinate, entry] = tree_.terms[t];
      const Six<double>& S = state_.term_twist[t];
      columns_[coordinate] += add_cross(S.linear * mass_[axis], S.angular, moment_[axis]) * (1 / mass_[0]);
    }
    return moment_[0] * (1 / mass_[0]);
  }
  const auto add = [&](const Point& point, double sign) {
    const Vector p = state_.pose[point.axis] * point.location;
    for_terms_above(tree_, point.axis,
                    [&](int t) { columns_[tree_.terms[t].coordinate] += state_.term_twist[t].at(p) * sign; });
    return p;
  };
  if (goal.kind == GoalKind::kPoint) return add(goal.to, 1);
  const Vector to = add(goal.to, 1), span = to - add(goal.from, -1);
  const double scale = 1 / sqrt(dot(span, span) + 1e-300);
  for (Vector& column : columns_) column = (column - span * (dot(span, column) * scale * scale)) * scale;
  return span * scale;
}

// Adds J^T J to the Hessian, and J^T error to the step.
void Follower::add_goals(const FrameGoals& frame, bool is_cautious) noexcept {
  double* const hessian = program_.hessian();
  for (int g = 0; g < count_of(problem_.goals); ++g) {
    const Vector w = Vector::load(frame.weights + 3 * g);
    if (dot(w, w) == 0) continue;
    const auto weighed = [&](const Vector& v) { return Vector{v.x * w.x * w.x, v.y * w.y * w.y, v.z * w.z * w.z}; };
    const Vector pull =
        weighed(Vector::load(frame.targets + 3 * g) + offsets_[g] - find_columns(problem_.goals[g], movers_[g]));
    const std::vector<int>& movers = movers_[g];
    for (int a = 0; a < count_of(movers); ++a) {
      const int i = movers[a];
      const Vector column = weighed(columns_[i]);
      step_[i] += dot(columns_[i], pull);
      for (int b = 0; b <= a; ++b) hessian[i * n_ + movers[b]] += dot(column, columns_[movers[b]]);
      // A bound on the term that Gauss-Newton leaves out.
      if (is_cautious) hessian[i * n_ + i] += sqrt(dot(pull, pull) * dot(columns_[i], columns_[i]));
    }
  }
}

void Follower::add_joints(const double* guide) noexcept {
  difference(tree_, q_.data(), guide, astray_.data());
  difference(tree_, last_.data(), q_.data(), moved_.data());
  const double drag = frames_ > 0 ? problem_.drag : 0, inertia = frames_ > 1 ? problem_.inertia : 0;
  for (int i = 0; i < n_; ++i) {
    const FollowProblem::Joint& joint = problem_.joints[i];
    const int at = tree_.position[i];
    const double q = at < 0 ? 0 : q_[at], ease = joint.ease * joint.ease,
                 stride = frames_ == 0 ? kInfinity : joint.stride;
    program_.hessian()[i * n_ + i] += ease + drag + inertia + 1e-3;
    step_[i] += ease * astray_[i] - drag * moved_[i] + inertia * (last_step_[i] - moved_[i]);
    limits_.lower[i] = min(max(max(joint.lower - q, -stride - moved_[i]), -kLongestMove), 0.0);
    limits_.upper[i] = max(min(min(joint.upper - q, stride - moved_[i]), kLongestMove), 0.0);
  }
}

// Returns by how much they are broken, m.
double Follower::add_limits() noexcept {
  limits_.rows = 0;
  double most = 0;
  const auto add_row = [&](double lack) {
    return most = max(most, lack), limits_.add_row(min(lack, kParting), kInfinity);
  };
  for (const auto& [centre, radius] : problem_.balls) {
    const Vector p = state_.pose[centre.axis] * centre.location;
    if (p.z - radius > kLow) continue;
    double* const row = add_row(radius - p.z);
    std::fill_n(row, n_, 0.0);
    for_terms_above(tree_, centre.axis, [&](int t) { row[tree_.terms[t].coordinate] += state_.term_twist[t].at(p).z; });
  }
  for (const int pair : watched_) {
    Proximity found;
    if (!work_.measure_pair(pair, problem_.clearances[pair] + kWatched, found)) continue;
    problem_.scene->gradient(state_, found, add_row(problem_.clearances[pair] - found.distance));
  }
  return most;
}

void Follower::watch(int pair) noexcept {
  if (std::ranges::find(watched_, pair) == watched_.end()) watched_.push_back(pair);
}

void Follower::descend(const FrameGoals& frame, int most_iterations, double tolerance) noexcept {
  double unseen = kInfinity;  // How far the joints have moved since all pairs were looked at.
  for (int iteration = 0; iteration < most_iterations; ++iteration) {
    place();
    if (problem_.scene && unseen > kWatched) {
      for (int pair = 0; pair < count_of(problem_.clearances); ++pair) {
        if (work_.may_be_within(problem_.scene->pairs[pair], problem_.clearances[pair] + kWatched)) watch(pair);
      }
      unseen = 0;
    }
    std::fill_n(program_.hessian(), n_ * n_, 0.0), std::ranges::fill(step_, 0.0);
    add_goals(frame, iteration >= (frames_ == 0 ? most_iterations / 2 : kBoldIterations));
    add_joints(frame.guide);
    const bool is_legal = add_limits() < max(kTouching, tolerance / 10);
    program_.factor(), program_.solve(step_.data());
    moved_ = step_;
    for (const double share : {0.2, 0.0, 0.0}) {  // Demands that contradict one another are eased.
      if (program_.project(limits_, (step_ = moved_).data())) break;
      for (int r = n_; r < n_ + limits_.rows; ++r) limits_.lower[r] = min(limits_.lower[r], share * limits_.lower[r]);
      std::ranges::fill(step_, 0.0);
    }
    integrate(tree_, q_.data(), step_.data(), q_.data());
    unseen += largest(step_);
    if (is_legal && largest(step_) < tolerance) return;
  }
}

// Looks again at a pair that the way would pass through, and in the end stops short of it.
void Follower::secure(const FrameGoals& frame) noexcept {
  for (int attempt = 0;; ++attempt) {
    difference(tree_, last_.data(), q_.data(), moved_.data());
    const auto [pair, fraction] = sweep_.check(last_.data(), moved_.data(), kTouching);
    if (pair < 0 || fraction == 0) return;
    for (double& entry : moved_) entry *= fraction * (attempt < 2 ? 0.9 : 0.5);
    integrate(tree_, last_.data(), moved_.data(), q_.data());
    if (attempt == 2) return;
    watch(pair), descend(frame, attempt == 0 ? 4 : 1, problem_.tolerance);
  }
}

const Numbers& Follower::follow(const FrameGoals& frame) noexcept {
  for (int g = 0; g < count_of(offsets_); ++g) {
    const Vector gap = reached_[g] - Vector::load(frame.targets + 3 * g);
    offsets_[g] = frame.is_held[g] && frames_ ? Vector{gap.x, gap.y, 0} : offsets_[g] * problem_.fading;
  }
  for (int i = 0; i < n_; ++i) {
    const double q = tree_.position[i] < 0 ? 0 : q_[tree_.position[i]];
    step_[i] = min(max(last_step_[i], problem_.joints[i].lower - q), problem_.joints[i].upper - q);
  }
  integrate(tree_, last_.data(), step_.data(), q_.data());
  watched_.clear();
  descend(frame, frames_ == 0 ? 60 : 12, problem_.tolerance / (frames_ == 0 ? 10 : 1));
  if (problem_.scene && problem_.is_swept && frames_) secure(frame);
  for (int i = 0; i < n_; ++i) {  // Rounding.
    if (const int at = tree_.position[i]; at >= 0)
      q_[at] = std::clamp(q_[at], problem_.joints[i].lower, problem_.joints[i].upper);
  }
  place_all(tree_, state_, q_.data());
  for (int g = 0; g < count_of(reached_); ++g)
    reached_[g] = state_.pose[problem_.goals[g].to.axis] * problem_.goals[g].to.location;
  if (frames_) difference(tree_, last_.data(), q_.data(), last_step_.data());
  ++frames_;
  return last_ = q_;
}

}  // namespace jw
