// The rules by which one frame follows from the last, for whole trials and for streams.
#pragma once

#include "ik/markers/solver.hpp"
#include "ik/markers/trial.hpp"

namespace jw {

inline constexpr double kExactFit = 1e-16;  // No search can find a lower cost.
inline constexpr double kJump = 0.5;        // rad or m between frames

template <class T>
FitStatus status_of(const MarkerSolver<T>& solver, int l) noexcept {
  if (lane(solver.converged, l)) return FitStatus::kConverged;
  return lane(solver.loop_gap, l) > solver.kClosed ? FitStatus::kLoopOpen : FitStatus::kNotConverged;
}

inline std::size_t count_seen(const MarkerProblem& problem, const MarkerTrial& trial, std::size_t t) noexcept {
  return std::ranges::count_if(problem.markers,
                               [&](const auto& m) { return !std::isnan(*trial.position(t, m.column)); });
}

// The largest change of a coordinate between two poses, however their angles are written.
inline double separation(const MarkerProblem& problem, std::span<const double> a, std::span<const double> b,
                         std::span<double> scratch) noexcept {
  const auto largest_change = [&] {
    double largest = 0;
    for (std::size_t i = 0; i < b.size(); ++i) largest = max(largest, std::abs(scratch[i] - b[i]));
    return largest;
  };
  std::ranges::copy(a, scratch.begin());
  if (largest_change() > kJump) problem.choose_equivalent(scratch, b);
  return largest_change();
}

// Whether a frame differs so much from the one before that its descent may have ended in the wrong minimum.
inline bool jumps(double cost, double cost_before, double pose_change) noexcept {
  const double rms = std::sqrt(2 * cost), before = std::sqrt(2 * cost_before);
  return std::abs(rms - before) > 0.3 * max(rms, before) + 1e-4 || pose_change > kJump;
}

// Whether `cost` is enough below `other` to leave the pose that continuity gives. Where markers are missing, a limb
// often has a mirror pose that fits as well but for noise.
inline bool justifies_jump(double cost, double other, bool has_gaps) noexcept {
  return cost < other * (has_gaps ? 0.75 : 1 - 1e-6) - 1e-15;
}

// Writes each frame's angles as near as they can be to the frame before, and the first frame's to the default.
//
// A swapped marker can throw a limb round by any angle, and counting turns through that would leave every later frame
// a turn off. So after a leap an angle starts again from its default, and a heading from where it last was steady.
class Continuity {
 public:
  explicit Continuity(const MarkerProblem& problem)
      : problem_(problem),
        last_(problem.start),
        home_(problem.start),
        reference_(problem.start),
        calm_(problem.tree.nv, kSteady) {}

  void follow(std::span<double> q) noexcept {
    const Tree& tree = problem_.tree;
    problem_.choose_equivalent(q, last_);
    reference_ = last_;
    const auto leaps = [&](int i) { return std::abs(q[tree.position[i]] - last_[tree.position[i]]) > kLeap; };
    const auto go_home = [&](int i) { reference_[tree.position[i]] = home_[tree.position[i]]; };
    for (int i = 0; i < tree.nv; ++i) {
      if (!problem_.coordinates[i].periodic) continue;
      if (leaps(i)) go_home(i);
      calm_[i] = leaps(i) && !is_first_ ? 0 : std::min(calm_[i] + 1, kSteady);
    }
    for (const auto& [first, middle, last, lock] : problem_.gimbals) {
      if (leaps(first) || leaps(middle) || leaps(last)) go_home(first), go_home(middle), go_home(last);
    }
    if (reference_ != last_) problem_.choose_equivalent(q, reference_);
    for (const auto& joint : tree.quaternion_joints) {
      const int at = joint.q + (joint.is_free ? 3 : 0);
      const auto own = Quaternion<double>::load(&q[at]), before = Quaternion<double>::load(&last_[at]);
      if (dot(own.v, before.v) + own.w * before.w < 0) Quaternion<double>{-own.v, -own.w}.store(&q[at]);
    }
    remember(q);
  }

 private:
  static constexpr double kLeap = 1.0;  // rad
  static constexpr int kSteady = 50;    // Frames without a leap.
  static constexpr double kNearLock =
      0.05;  // Sine of the angle to gimbal lock within which the outer angles are noise.

  void remember(std::span<const double> q) noexcept {
    const Tree& tree = problem_.tree;
    std::ranges::copy(q, reference_.begin());
    for (const auto& gimbal : problem_.gimbals) {
      if (std::abs(sincos(q[tree.position[gimbal.middle]] - gimbal.lock).sin) > kNearLock) continue;
      for (int i : {gimbal.first, gimbal.last}) reference_[tree.position[i]] = last_[tree.position[i]];
    }
    last_.swap(reference_);
    for (int i = 0; i < tree.nv; ++i) {
      if (!problem_.coordinates[i].periodic || !problem_.coordinates[i].is_heading) continue;
      const int at = tree.position[i];
      if (calm_[i] == kSteady || std::abs(last_[at] - home_[at]) < kLeap) home_[at] = last_[at];
    }
    is_first_ = false;
  }

  const MarkerProblem& problem_;
  std::vector<double> last_, home_, reference_;
  std::vector<int> calm_;
  bool is_first_ = true;
};

}  // namespace jw
