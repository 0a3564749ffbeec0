// Newton's method on a pose problem, from one start a lane. No lane's numbers depend on what the others hold.
#pragma once

#include "ik/pose/system.hpp"

namespace jw {

struct DescentSettings {
  Reference form = Reference::kWorldAligned;
  bool adapts_damping = true;
  double damping = 0;  // Lambda, where it does not adapt; 0 gives the pseudoinverse.
  bool adapts_step = false;
  double step = 1;
  int max_iterations = 100;
  double position_tolerance = 1e-6, orientation_tolerance = 1e-6;
  bool keeps_limits = true;
};

class PoseDescent {
 public:
  enum class Stop { kSolved, kStalled, kOutOfIterations };
  // The patience of a descent that can be tried again from elsewhere, and of one that runs until it cannot improve.
  static constexpr int kPatience = 4, kToTheEnd = 1 << 30;

  void reset(const PoseProblem& problem, const DescentSettings& settings);
  // The lane gives up once `patience` steps in a row have not, together, halved its cost.
  void load(int lane, const Pose<double>* targets, const double* q, int patience) noexcept;
  bool is_running(int i) const noexcept { return lane(running_, i); }
  // One iteration of every running lane. Returns those that have stopped with it.
  Mask iterate() noexcept;

  // Of the configuration that a lane last accepted:
  void read(int i, double* q) const noexcept {
    for (const Pack& value : q_) *q++ = lane(value, i);
  }
  double cost(int i) const noexcept { return lane(cost_, i); }
  double position_error(int i, int task) const noexcept { return sqrt(lane(position_error2_[task], i)); }
  double orientation_error(int i, int task) const noexcept { return sqrt(lane(orientation_error2_[task], i)); }
  int iterations(int i) const noexcept { return static_cast<int>(lane(iterations_, i)); }
  Stop stop(int i) const noexcept {
    return lane(solved_, i) ? Stop::kSolved : lane(stalled_, i) ? Stop::kStalled : Stop::kOutOfIterations;
  }

 private:
  Mask judge(const Pack& cost) noexcept;
  void take_step() noexcept;
  Pack choose_damping() noexcept;
  void solve(const Pack* jacobian, const Pack* error, const Pack& damping) noexcept;
  bool hold_at_limits() noexcept;

  const PoseProblem* problem_ = nullptr;
  DescentSettings settings_;
  bool slides_first_ = false;
  PoseSystem trial_;
  std::vector<Pack> q_, error_, jacobian_, position_error2_, orientation_error2_;
  std::vector<Pack> free_jacobian_, free_error_, step_, held_step_, velocity_, work_;
  std::vector<int> bounded_, held_;  // The unknowns whose limits count, and those of them that a step meets.
  Pack cost_, gain_, step_length_, iterations_, milestone_, since_milestone_, patience_;
  Mask running_, solved_, stalled_;
};

}  // namespace jw
