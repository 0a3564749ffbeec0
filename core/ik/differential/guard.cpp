#include "ik/differential/guard.hpp"

#include "kinematics/configuration.hpp"

namespace jw {
namespace {

// In m, beyond the clearance:
constexpr double kProved = 1e-4;   // What a new velocity must keep.
constexpr double kCushion = 1e-3;  // What steering aims for, at rest.
constexpr double kNear = 0.05;     // Pairs steer from here, and from further off at speed.

constexpr double kRounding = 1e-9;  // m, of a distance

// The way to rest, this step included, is the velocity times this.
double coasting_time(double steps, double dt) noexcept {
  const double whole = std::floor(steps);
  return whole < 1 ? dt : dt * (whole + 1) * (1 - whole / (2 * steps));
}

}  // namespace

double steps_to_rest(const ServoProblem& problem, const double* v) noexcept {
  double steps = 0;
  for (int i = 0; i < problem.tree.nv; ++i) {
    if (!problem.limits[i].is_locked) steps = max(steps, abs(v[i]) / problem.limits[i].change);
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
  floors_ = clearances_, tight_.reserve(scene.pairs.size());
  work_.bind(scene), sweep_.bind(scene), state_.resize(problem.tree), near_.reserve(kMostRows);
}

void CollisionGuard::look(const State<double>& state, const double* q, const double* v, Constraints& room) noexcept {
  q_ = q, stopped_by_ = -1;
  horizon_ = coasting_time(steps_to_rest(problem_, v) + 1, problem_.dt);
  for (int i = 0; i < n_; ++i) way_[i] = v[i] * horizon_;
  travel_ = largest(sweep_.travel(q, way_.data()));
  work_.place(state);
  const auto found = work_.closer_than(widest_ + kNear + travel_);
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

bool CollisionGuard::gains_distance(const Numbers& velocity) noexcept {
  for (int i = 0; i < n_; ++i) way_[i] = velocity[i] * problem_.dt;
  integrate(problem_.tree, q_, way_.data(), next_q_.data());
  place_all(problem_.tree, state_, next_q_.data());
  work_.place(state_);
  for (const Proximity& was : tight_) {
    if (work_.distance(was.pair) < was.distance - kRounding) return stopped_by_ = was.pair, false;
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
