#include "ik/differential/guard.hpp"

#include "ik/differential/ramp.hpp"
#include "kinematics/configuration.hpp"

namespace jw {
namespace {

// In m, beyond the clearance:
constexpr double kProved = 1e-4;    // What a new velocity must keep.
constexpr double kCushion = 1e-3;   // What steering aims for, at rest.
constexpr double kSteering = 0.05;  // Pairs steer from here, and from further off at speed.

constexpr double kChords = 8;  // Of a curved way to rest.

constexpr double kDistanceRounding = 1e-9;  // m, of a distance

// The way to rest, this step included, is the velocity times this.
double coasting_time(double steps, double dt) noexcept {
  const double whole = std::floor(steps);
  return whole < 1 ? dt : dt * (whole + 1) * (1 - whole / (2 * steps));
}

}  // namespace

double steps_to_rest(const ServoProblem& problem, const double* v) noexcept {
  double steps = 0;
  for (int i = 0; i < problem.tree.nv; ++i) {
    if (!problem.limits[i].is_locked) steps = max(steps, steps_from(problem.limits[i], abs(v[i])));
  }
  return steps;
}

CollisionGuard::CollisionGuard(const ServoProblem& problem, const CollisionScene& scene, Numbers clearances)
    : problem_(problem),
      scene_(scene),
      clearances_(std::move(clearances)),
      widest_(largest(clearances_)),
      n_(problem.tree.nv),
      gradients_(kMostRows * n_),
      way_(n_),
      next_q_(problem.tree.nq) {
  require(&scene.tree == &problem.tree, "the scene belongs to another model");
  require(clearances_.size() == scene.pairs.size(), "each pair needs its clearance");
  for (const JointLimits& limits : problem.limits) {
    const double steps = min(limits.change / limits.bend, sqrt(limits.speed / limits.bend));
    if (!limits.is_locked && steps < kInfinity) ramp_time_ = max(ramp_time_, steps * problem.dt);
  }
  for (Numbers* numbers : {&speed_, &change_, &stray_}) numbers->resize(n_);
  floors_ = clearances_, tight_.reserve(scene.pairs.size());
  work_.bind(scene), sweep_.bind(scene), state_.resize(problem.tree), near_.reserve(kMostRows);
}

void CollisionGuard::look(const State<double>& state, const double* q, const double* v, Constraints& room) noexcept {
  q_ = q, v_ = v, stopped_by_ = -1;
  horizon_ = coasting_time(steps_to_rest(problem_, v) + 1, problem_.dt) + ramp_time_;
  for (int i = 0; i < n_; ++i) way_[i] = v[i] * horizon_;
  travel_ = largest(sweep_.travel(q, way_.data()));
  work_.place(state);
  const auto found = work_.closer_than(widest_ + kSteering + travel_);
  // A tight pair's floor gives, and the step must take it no deeper. The others' floors stand.
  for (const Proximity& was : tight_) floors_[was.pair] = clearances_[was.pair];
  tight_.clear(), is_too_close_ = false;
  for (const Proximity& pair : found) {
    const double floor = pair.distance - kProved - 4 * kSweepTolerance;
    if (floor < floors_[pair.pair]) floors_[pair.pair] = floor, tight_.push_back(pair);
    is_too_close_ |= pair.distance < clearances_[pair.pair];
  }
  const auto slack = [&](const Proximity& pair) { return pair.distance - clearances_[pair.pair]; };
  near_.resize(std::min(count_of(found), kMostRows));
  std::ranges::partial_sort_copy(found, near_, {}, slack, slack);
  for (int r = 0; r < count_of(near_); ++r) {
    double* const gradient = gradients_.data() + r * n_;
    scene_.gradient(state, near_[r], gradient);
    std::copy_n(gradient, n_, room.add_row(min(kCushion - slack(near_[r]), 0.0), kInfinity));
  }
}

void CollisionGuard::steer(const Numbers& braking, double urge, Constraints& allowed) noexcept {
  // A straight stop is slower than a joint's own, so it has to begin further from a position limit.
  for (int i = 0; i < n_; ++i) {
    const JointLimits& limits = problem_.limits[i];
    const double q = problem_.position(q_, i), low = allowed.lower[i], high = allowed.upper[i];
    allowed.upper[i] = std::clamp(max(max(limits.upper - q, 0.0) / horizon_, braking[i]), low, high);
    allowed.lower[i] = std::clamp(min(min(limits.lower - q, 0.0) / horizon_, braking[i]), low, high);
  }
  const double time = max(2 * horizon_, 0.02), cushion = kCushion + 0.02 * min(travel_, 1.0);
  for (int r = 0; r < count_of(near_); ++r) {
    const double* const gradient = gradients_.data() + r * n_;
    const double braked = inner(gradient, braking.data(), n_);
    double least = (clearances_[near_[r].pair] + cushion - near_[r].distance) / time;
    if (least > braked) {
      double most = 0;
      for (int i = 0; i < n_; ++i) {
        if (gradient[i] != 0) most += gradient[i] * (gradient[i] > 0 ? allowed.upper[i] : allowed.lower[i]);
      }
      least = braked + urge * min(least - braked, 0.5 * (most - braked));
    }
    std::copy_n(gradient, n_, allowed.add_row(least, kInfinity));
  }
}

bool CollisionGuard::can_stop(const Numbers& velocity, double margin) noexcept {
  if (problem_.limits_jerk) return can_ramp_down(velocity, margin);
  const double time = coasting_time(steps_to_rest(problem_, velocity.data()), problem_.dt);
  for (int i = 0; i < n_; ++i) {
    const JointLimits& limits = problem_.limits[i];
    const double q = problem_.position(q_, i);
    way_[i] = velocity[i] * time;
    if (way_[i] > max(limits.upper - q, 0.0) + 1e-13 || way_[i] < min(limits.lower - q, 0.0) - 1e-13) return false;
  }
  const int pair = sweep_.check(q_, way_.data(), margin, floors_).pair;
  if (pair >= 0) stopped_by_ = pair;
  return pair < 0;
}

// Under a limit on jerk each joint stops by itself, so the way is curved. It is swept in chords, with a margin for
// how far it strays from each: n^2 / 8 times the greatest change of velocity, over n steps. A check without a margin
// only asks whether a way that was proved before still looks free.
bool CollisionGuard::can_ramp_down(const Numbers& velocity, double margin) noexcept {
  const double dt = problem_.dt;
  for (int i = 0; i < n_; ++i) speed_[i] = velocity[i], change_[i] = velocity[i] - v_[i];
  const int steps = static_cast<int>(min(std::ceil(steps_to_rest(problem_, velocity.data()) / kChords), 1e4)) + 1;
  std::copy_n(q_, next_q_.size(), next_q_.begin());
  for (int length = 1; max(largest(speed_), largest(change_)) > 1e-12; length = min(4 * length, steps)) {
    for (int i = 0; i < n_; ++i) {
      const Ramp ramp(problem_.limits[i], dt);
      way_[i] = stray_[i] = 0;
      for (int step = 0; step < length; ++step) {
        way_[i] += speed_[i] * dt, stray_[i] = max(stray_[i], abs(change_[i]) * dt * (length * length / 4) / 2);
        speed_[i] += change_[i] = ramp.towards(0, speed_[i], change_[i]);
      }
    }
    const double stray = margin > 0 ? 2 * largest(sweep_.travel(next_q_.data(), stray_.data())) : 0;
    const int pair = sweep_.check(next_q_.data(), way_.data(), margin + stray, floors_).pair;
    if (pair >= 0) return stopped_by_ = pair, false;
    integrate(problem_.tree, next_q_.data(), way_.data(), next_q_.data());
  }
  return true;
}

bool CollisionGuard::gains_distance(const Numbers& velocity) noexcept {
  for (int i = 0; i < n_; ++i) way_[i] = velocity[i] * problem_.dt;
  integrate(problem_.tree, q_, way_.data(), next_q_.data());
  place_all(problem_.tree, state_, next_q_.data());
  work_.place(state_);
  for (const Proximity& was : tight_) {
    if (work_.distance(was.pair) < was.distance - kDistanceRounding) return stopped_by_ = was.pair, false;
  }
  return true;
}

bool CollisionGuard::secure(const Numbers& braking, Numbers& velocity) noexcept {
  for (int attempt = 0; attempt < 5; ++attempt) {
    if ((tight_.empty() || gains_distance(velocity)) && can_stop(velocity, kProved)) return true;
    for (int i = 0; i < n_; ++i) velocity[i] = braking[i] + 0.4 * (velocity[i] - braking[i]);
  }
  velocity = braking;
  return can_stop(braking, 0);
}

}  // namespace jw
