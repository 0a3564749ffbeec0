#include "simulation/servo.hpp"

#include <cmath>
#include <numeric>

#include "base/interrupt.hpp"

namespace jw {
namespace {

using Numbers = std::vector<double>;

double along(const Numbers& x, const double* y) noexcept { return std::inner_product(x.begin(), x.end(), y, 0.0); }

// Steps a plant by the midpoint rule. Friction is implicit, since near rest it stops a link well within a step.
class Stepper {
 public:
  Stepper(const Plant& plant, double step)
      : plant_(plant), n_(plant.tree.nv), step_(step), dense_(n_, std::vector<char>(triangle_size(n_), 1)) {
    state_.resize(plant.tree);
    for (Numbers* vector : {&a_, &middle_q_, &middle_v_, &force_, &next_, &still_}) vector->resize(n_);
    for (Numbers* triangle : {&mass_, &system_}) triangle->resize(triangle_size(n_));
    inertia_.resize(plant.drags.size());
  }

  void advance(const double* torque, double* q, double* v) noexcept {
    for (int i = 0; i < n_; ++i) middle_q_[i] = q[i] + step_ / 2 * v[i], middle_v_[i] = v[i] + step_ / 2 * a_[i];
    inverse_dynamics(plant_.tree, state_, middle_q_.data(), middle_v_.data(), still_.data(), plant_.tree.gravity,
                     plant_.sites, plant_.loads.data(), force_.data());
    for (int i = 0; i < n_; ++i) force_[i] = torque[i] - plant_.offset[i] - force_[i];
    find_inertias();
    for (int iteration = 0; iteration < 30; ++iteration) {
      if (accelerate(v) * step_ < 1e-8) break;
    }
    for (int i = 0; i < n_; ++i) q[i] += step_ * (v[i] + step_ / 2 * a_[i]), v[i] += step_ * a_[i];
  }

 private:
  void find_inertias() noexcept {
    std::ranges::fill(mass_, 0.0);
    mass_triangle(plant_.tree, state_, mass_.data());
    for (int i = 0; i < n_; ++i) {
      for (int j = 0; j <= i; ++j) mass_[slot_of(i, j)] += plant_.rotors[i * n_ + j];
    }
    for (int i : plant_.locked) mass_[slot_of(i, i)] = kPinned;
    if (plant_.drags.empty()) return;
    system_ = mass_;
    dense_.factor(system_.data());
    for (int d = 0; d < count_of(plant_.drags); ++d) {
      next_ = plant_.drags[d].direction;
      dense_.solve(system_.data(), next_.data());
      inertia_[d] = 1 / along(plant_.drags[d].direction, next_.data());
    }
  }

  // Solves for a_ with each drag as the damper that equals it at the last estimate; so friction never adds energy.
  // Returns the change.
  double accelerate(const double* v) noexcept {
    system_ = mass_, next_ = force_;
    for (int d = 0; d < count_of(plant_.drags); ++d) {
      const Drag& drag = plant_.drags[d];
      const double speed = along(drag.direction, v), change = step_ * along(drag.direction, a_.data());
      const auto damper = [&](double s) {
        const double x = max(abs(s) / drag.onset, 1e-8);
        return drag.viscous[s < 0] + drag.dry[s < 0] * std::tanh(x) / (x * drag.onset);
      };
      // A stiff damper would ring at the middle of the step, so it acts nearer to the end.
      const double late = max(0.5, 1 - inertia_[d] / (step_ * damper(speed))), c = damper(speed + late * change);
      for (int i = 0; i < n_; ++i) {
        const double pull = c * drag.direction[i];
        if (pull == 0) continue;
        next_[i] -= pull * speed;
        for (int j = 0; j <= i; ++j) system_[slot_of(i, j)] += late * step_ * pull * drag.direction[j];
      }
    }
    dense_.factor(system_.data());
    dense_.solve(system_.data(), next_.data());
    for (int i : plant_.locked) next_[i] = 0;
    double change = 0;
    for (int i = 0; i < n_; ++i) change = max(change, abs(next_[i] - a_[i]));
    a_.swap(next_);
    return plant_.drags.empty() ? 0 : change;
  }

  const Plant& plant_;
  int n_;
  double step_;
  Pattern dense_;
  State<double> state_;
  Numbers a_, middle_q_, middle_v_, force_, next_, still_, mass_, system_;
  Numbers inertia_;  // That each drag feels.
};

}  // namespace

void follow(const Plant& plant, const JointController& servo, const Plan& plan, double* q_out, double* asked) {
  const int n = plant.tree.nv;
  Stepper stepper(plant, servo.step);
  State<double> state;
  if (servo.model) state.resize(*servo.model);
  Numbers q(plan.q, plan.q + n), v(plan.v, plan.v + n), correction(n), wanted(n), planned(n), torque(n);
  for (int k = 0; k < plan.steps; ++k, q_out += n, asked += n) {
    if (k % 16 == 15) checkpoint();
    const std::size_t row = static_cast<std::size_t>(k) * n;
    const double *const q_d = plan.q + row, *const v_d = plan.v + row, *const a_d = plan.a + row;
    bool lost = false;
    for (int i = 0; i < n; ++i) {
      lost = lost || !(abs(q_d[i] - q[i]) < servo.lost);
      correction[i] = servo.stiffness[i] * (q_d[i] - q[i]) + servo.damping[i] * (v_d[i] - v[i]);
      wanted[i] = a_d[i] + correction[i];
      q_out[i] = q[i], asked[i] = plan.feedforward[row + i];
    }
    if (servo.model) {
      const Tree& model = *servo.model;
      inverse_dynamics(model, state, q.data(), v.data(), wanted.data(), model.gravity, plant.sites, plant.loads.data(),
                       torque.data());
      inverse_dynamics(model, state, q_d, v_d, a_d, model.gravity, plant.sites, plant.loads.data(), planned.data());
      for (int i = 0; i < n; ++i) asked[i] += torque[i] - planned[i] + along(correction, &plant.rotors[i * n]);
    } else {
      for (int i = 0; i < n; ++i) asked[i] += correction[i];
    }
    if (lost) return;
    for (int i = 0; i < n; ++i) torque[i] = min(max(asked[i], plan.lower[row + i]), plan.upper[row + i]);
    stepper.advance(torque.data(), q.data(), v.data());
  }
}

}  // namespace jw
