// A six-axis arm and its target as one closed loop: Z(theta_0) L_0 Z(theta_1) L_1 ... Z(theta_5) L_5 = I, where Z turns
// about z. In this form no joint is the first, so a method that needs some pattern of axes can begin anywhere.
#pragma once

#include <array>
#include <vector>

#include "ik/pose/subproblems.hpp"

namespace jw {

struct Loop {
  std::array<Pose<double>, 6> link;  // In units of the arm's size.
  std::array<int, 6> joint;          // Which of the arm's joints each angle is.
  double sign;                       // Of all angles.

  static constexpr int kOrders = 12;
  // Orders 0 to 5 begin at that joint; 6 to 11 do the same and go round backwards.
  Loop reordered(int order) const noexcept {
    Loop loop{{}, {}, order < 6 ? sign : -sign};
    for (int i = 0; i < 6; ++i) {
      const int at = (order < 6 ? order + i : order - i) % 6;
      loop.joint[i] = joint[at], loop.link[i] = order < 6 ? link[at] : inverse(link[(at + 5) % 6]);
    }
    return loop;
  }
};

// Angles that close the loop or nearly do, in the order of the arm's joints.
using Seed = std::array<double, 6>;

inline void add_seeds(const Loop& loop, const std::array<Angle<Pack>, 6>& angles, const Mask& wanted,
                      std::vector<Seed>& seeds) {
  if (!any(wanted)) return;
  std::array<Pack, 6> radians;
  for (int i = 0; i < 6; ++i) radians[loop.joint[i]] = angles[i].radians() * loop.sign;
  for (int l = 0; l < kLanes; ++l) {
    if (!lane(wanted, l)) continue;
    Seed& seed = seeds.emplace_back();
    for (int i = 0; i < 6; ++i) seed[i] = lane(radians[i], l);
  }
}

// What the last three axes of a loop have in common.
enum class AxisTriple { kNone, kMeet, kParallel };

struct ClosedFormVerdict {
  bool continuum;  // Some angle is free, and was left at 0.
  bool doubtful;   // The arm's departure from the ideal may make or unmake solutions.
};

// Adds up to eight seeds. `defect` is how far the triple is from ideal, in radians and arm sizes.
ClosedFormVerdict solve_closed_form(const Loop& loop, AxisTriple triple, double defect, std::vector<Seed>& seeds);

// Any loop: adds a seed for each real or nearly real root of the polynomial in theta_2, and returns how many are real.
// Returns -1 where the loop is too special for this order of its joints.
int solve_by_elimination(const Loop& loop, std::vector<Seed>& seeds);

}  // namespace jw
