#include "ik/pose/descent.hpp"

#include "kinematics/configuration.hpp"
#include "numerics/least_squares.hpp"

namespace jw {
namespace {

// Adaptive damping is lambda^2 = gain * |error|^2, which vanishes at a solution and so keeps Newton's rate there.
constexpr double kFirstGain = 0.05, kLeastGain = 0.01, kRaise = 5, kLower = 0.5;
constexpr double kRadian = 0.25;         // Adaptive damping counts a radian as this share of the mechanism's size.
constexpr double kLeastDamping = 1e-14;  // Lambda squared; it keeps the factorisation sound.
constexpr double kFarError = PoseProblem::kFar / kRadian;

void keep(const Mask& mask, const std::vector<Pack>& from, std::vector<Pack>& to) noexcept {
  for (std::size_t i = 0; i < to.size(); ++i) to[i] = select(mask, from[i], to[i]);
}

}  // namespace

void PoseDescent::reset(const PoseProblem& problem, const DescentSettings& settings) {
  problem_ = &problem, settings_ = settings;
  // A damping that the user fixes is in the user's units.
  trial_.reset(problem, settings.form, settings.adapts_damping ? 1 / (kRadian * problem.length) : 1);
  const std::size_t m = problem.rows, n = problem.unknowns.size();
  q_.resize(problem.tree.nq), velocity_.assign(problem.tree.nv, 0.0);
  error_.resize(m), free_error_.resize(m), jacobian_.resize(m * n), free_jacobian_.resize(m * n);
  step_.resize(n), held_step_.resize(n), held_.resize(n), work_.resize(m * (m + n + 2));
  position_error2_.resize(problem.tasks.size()), orientation_error2_.resize(problem.tasks.size());
  slides_first_ = settings.adapts_damping && settings.form == Reference::kWorldAligned &&
                  std::ranges::count(problem.travels, 1) > 0;
  bounded_.clear();
  for (int j = 0; j < count_of(problem.unknowns) && settings.keeps_limits; ++j) {
    const PoseProblem::Unknown& unknown = problem.unknowns[j];
    if (!unknown.spins() && (unknown.lower > -kInfinity || unknown.upper < kInfinity)) bounded_.push_back(j);
  }
  cost_ = gain_ = step_length_ = iterations_ = milestone_ = since_milestone_ = patience_ = 0.0;
  running_ = solved_ = stalled_ = Mask(false);
}

void PoseDescent::load(int lane, const Pose<double>* targets, const double* q, int patience) noexcept {
  const Mask only = lane_numbers() == Pack(lane);
  const auto set = [&](Pack& to, double value) { to = select(only, Pack(value), to); };
  const auto set_vector = [&](Vec3<Pack>& to, const Vec3<double>& v) { to = select(only, spread<Pack>(v), to); };
  for (Pack& value : trial_.q) set(value, *q++);
  for (int t = 0; t < problem_->targets; ++t) {
    Pose<Pack>& X = trial_.target[t];
    set_vector(X.R.x, targets[t].R.x), set_vector(X.R.y, targets[t].R.y), set_vector(X.R.z, targets[t].R.z);
    set_vector(X.p, targets[t].p);
  }
  set(cost_, kInfinity), set(milestone_, kInfinity), set(iterations_, -1), set(since_milestone_, 0);
  set(gain_, kFirstGain / kLower), set(step_length_, settings_.step), set(patience_, patience);
  running_ = running_ || only;
}

Mask PoseDescent::iterate() noexcept {
  const Mask was_running = running_, accepted = judge(trial_.evaluate());
  running_ = running_ && !(solved_ || stalled_) && iterations_ < Pack(settings_.max_iterations);
  if (any(running_)) {
    trial_.differentiate(accepted, jacobian_.data());
    keep(accepted, trial_.error, error_);
    take_step();
  }
  return was_running && !running_;
}

// Accepts the trial or not, and adapts to that.
Mask PoseDescent::judge(const Pack& cost) noexcept {
  const bool adapts = settings_.adapts_damping || settings_.adapts_step;
  Mask met(true);
  for (std::size_t t = 0; t < position_error2_.size(); ++t) {
    met = met && trial_.position_error2[t] <= Pack(settings_.position_tolerance * settings_.position_tolerance) &&
          trial_.orientation_error2[t] <= Pack(settings_.orientation_tolerance * settings_.orientation_tolerance);
  }
  const Mask better = cost < cost_, accepted = running_ && (better || met || (Mask(!adapts) && cost < Pack(kInfinity)));
  const Mask unchanged = abs(cost - cost_) <= cost * 1e-12;
  keep(accepted, trial_.q, q_);
  keep(accepted, trial_.position_error2, position_error2_);
  keep(accepted, trial_.orientation_error2, orientation_error2_);
  gain_ = select(better, max(gain_ * kLower, Pack(kLeastGain)), min(gain_ * kRaise, Pack(1e30)));
  cost_ = select(accepted, cost, cost_);
  if (settings_.adapts_step) {
    step_length_ = select(better, min(step_length_ * 2.0, Pack(settings_.step)), max(step_length_ * 0.5, Pack(1e-30)));
  }
  iterations_ += 1.0;
  const Mask progressed = cost_ < milestone_ * 0.5;
  milestone_ = select(progressed, cost_, milestone_);
  since_milestone_ = select(progressed, 0.0, since_milestone_ + 1.0);
  solved_ = met, stalled_ = unchanged || since_milestone_ >= patience_;
  return accepted;
}

// Returns lambda squared. Damping that grows with the error would make a rail or a mobile base creep to a far target,
// so there the first step is the sliders' alone and all but undamped, and the descent begins anew where it ends.
Pack PoseDescent::choose_damping() noexcept {
  const Pack damping =
      (settings_.adapts_damping ? gain_ * cost_ : settings_.damping * settings_.damping) + kLeastDamping;
  if (!slides_first_) return damping;
  const Mask is_far = running_ && iterations_ < Pack(1.0) && cost_ > Pack(kFarError * kFarError);
  if (!any(is_far)) return damping;
  for (std::size_t i = 0; i < jacobian_.size(); ++i) {
    if (!problem_->travels[i % step_.size()]) jacobian_[i] = select(is_far, 0.0, jacobian_[i]);
  }
  cost_ = select(is_far, kInfinity, cost_), milestone_ = select(is_far, kInfinity, milestone_);
  return select(is_far, 1e-6 / (problem_->length * problem_->length), damping);
}

void PoseDescent::solve(const Pack* jacobian, const Pack* error, const Pack& damping) noexcept {
  const int m = problem_->rows, n = count_of(step_);
  if (!settings_.adapts_damping && settings_.damping == 0) {
    pseudoinverse_solve(m, n, jacobian, error, step_.data(), work_.data());
  } else if (m == 6) {
    Pack work[6 * 8];
    if (n == 7) {
      damped_solve<6, 7>(m, n, jacobian, error, damping, step_.data(), work);
    } else {
      damped_solve<6>(m, n, jacobian, error, damping, step_.data(), work);
    }
  } else {
    damped_solve<0>(m, n, jacobian, error, damping, step_.data(), work_.data());
  }
}

// Takes each unknown that the step would carry past a limit only as far as that, and out of the system.
bool PoseDescent::hold_at_limits() noexcept {
  const int m = problem_->rows, n = count_of(step_);
  const Mask running = running_;
  const auto wanted = [&](int j) {
    return q_[problem_->tree.position[problem_->unknowns[j].v]] + step_[j] * step_length_;
  };
  const auto is_past = [&](int j, const Pack& x) {
    return running && (x < Pack(problem_->unknowns[j].lower) || x > Pack(problem_->unknowns[j].upper));
  };
  int count = 0;  // A branch for each unknown would be guessed wrong too often.
  for (const int j : bounded_) held_[count] = j, count += any(is_past(j, wanted(j)));
  if (count == 0) return false;
  free_jacobian_ = jacobian_, free_error_ = error_;
  for (const int j : std::span(held_).first(count)) {
    const PoseProblem::Unknown& unknown = problem_->unknowns[j];
    const Pack x = wanted(j), &from = q_[problem_->tree.position[unknown.v]];
    const Mask past = is_past(j, x);
    const Pack room = held_step_[j] = select(past, min(max(x, unknown.lower), unknown.upper) - from, 0.0);
    for (int i = 0; i < m; ++i) {
      Pack& entry = free_jacobian_[i * n + j];
      free_error_[i] -= entry * room, entry = select(past, 0.0, entry);
    }
  }
  return true;
}

void PoseDescent::take_step() noexcept {
  std::ranges::fill(held_step_, Pack(0.0));
  const Pack damping = choose_damping();
  solve(jacobian_.data(), error_.data(), damping);
  if (hold_at_limits()) solve(free_jacobian_.data(), free_error_.data(), damping);
  for (int j = 0; j < count_of(step_); ++j) {
    velocity_[problem_->unknowns[j].v] = select(running_, step_[j] * step_length_ + held_step_[j], 0.0);
  }
  integrate(problem_->tree, q_.data(), velocity_.data(), trial_.q.data());
  for (const int j : bounded_) {
    const PoseProblem::Unknown& unknown = problem_->unknowns[j];
    Pack& x = trial_.q[problem_->tree.position[unknown.v]];
    x = min(max(x, unknown.lower), unknown.upper);
  }
}

}  // namespace jw
