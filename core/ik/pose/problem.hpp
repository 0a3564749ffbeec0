// What pose IK is asked: which frames must meet their targets, and which coordinates may move for that.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "kinematics/jacobian.hpp"

namespace jw {

enum class Orientation { kFree, kAxis, kWhole };

struct PoseProblem {
  static constexpr double kFar = 4;  // In sizes of the mechanism.

  // The frame follows a target, or, to close a loop, its partner.
  struct Task {
    Frame frame;
    bool has_position;
    Orientation orientation;
    Mat3<double> basis;  // Its z is the axis that kAxis aligns, in the frame.
    bool closes_loop;
    Frame partner;
    int rows() const noexcept {
      return 3 * has_position + (orientation == Orientation::kWhole ? 3 : orientation == Orientation::kAxis ? 2 : 0);
    }
  };
  struct Unknown {
    int v;
    double lower, upper;
    bool periodic;
    double spread;  // How far from the start a restart may draw it.
    // Every angle has a turn within such limits, so they need not hold a descent back.
    bool spins() const noexcept { return periodic && upper - lower >= 2 * kPi; }
  };

  // Tasks with targets come first. `lower` and `upper` are (nq,), and infinite for what must keep its place.
  PoseProblem(const Tree& tree, std::vector<Task> tasks, std::vector<Unknown> unknowns, std::vector<double> lower,
              std::vector<double> upper, double length);

  // Brings q within the limits, by whole turns where that will do. Returns whether it had to.
  bool move_inside(double* q) const noexcept;
  // Gives each periodic unknown its turn nearest `start`, and each quaternion its sign, whatever the limits.
  void unwind(double* q, const double* start) const noexcept;
  // The same among the legal turns. Returns whether q is then within the limits.
  bool choose_turns(double* q, const double* start) const noexcept;
  // The start of restart number `index`: the same for the same seed.
  void draw(const double* start, std::uint64_t seed, int index, double* q, double* scratch) const noexcept;
  double squared_distance(const double* a, const double* b) const noexcept;

  const Tree& tree;
  std::vector<Task> tasks;
  std::vector<Unknown> unknowns;
  std::vector<double> lower, upper;
  double length;  // The size of the mechanism, m.

  int targets = 0, rows = 0;
  std::vector<int> column;    // (nv,): among the unknowns, or -1.
  std::vector<int> axes;      // Those that carry a task's frame, parents first.
  std::vector<char> travels;  // By unknown: it only slides, and can go far, as a rail or a mobile base does.
  bool is_plain_arm;          // One whole pose, moved by hinges that each have a coordinate of their own.
  std::uint64_t identity;     // Tells a workspace whether it is still sized for this problem.
};

}  // namespace jw
