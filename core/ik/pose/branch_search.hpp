// Lists the solutions for one target. Whatever proposes them, each is refined and verified on the model itself.
#pragma once

#include "ik/pose/descent.hpp"
#include "ik/pose/six_axis_loop.hpp"

namespace jw {

// How to find the branches of a problem. A closed form or elimination needs six hinges, listed from the base.
struct BranchMethod {
  const PoseProblem& problem;
  AxisTriple triple;
  int triple_order;         // Puts the triple last in the loop.
  double defect;            // Of the triple.
  std::vector<int> orders;  // For elimination, best first.
  int samples;              // The most random starts, where those two do not settle it.
  bool has_axes() const noexcept { return triple != AxisTriple::kNone || !orders.empty(); }
};

class BranchSearch {
 public:
  struct Branch {
    bool outside;      // Of the limits, at every turn.
    double distance2;  // From the start.
    int at;
  };

  // Returns whether the list is certain to be complete. `start` must be within the limits. Unless they are wanted,
  // branches outside them may be missing.
  bool find(const BranchMethod& method, const Pose<double>& target, const double* start, bool wants_outside);
  // Lists those of `count` given configurations that refine to solutions. NaN marks an empty row. Only those
  // that are near in the list are compared with one another.
  void gather(const BranchMethod& method, const Pose<double>& target, const double* start, const double* seeds,
              int count);
  // After gather(): adds a solution that is verified already. Then sort() is due.
  void adopt(const double* q);
  void sort();
  // Writes the nearest branch within the limits, not verified, if an exact closed form leaves no doubt of it.
  bool propose_nearest(const BranchMethod& method, const Pose<double>& target, const double* start, double* q);

  // Those within the limits first, and the nearest first.
  const std::vector<Branch>& branches() const noexcept { return branches_; }
  const double* q(const Branch& branch) const noexcept { return found_.data() + branch.at; }

 private:
  void begin(const BranchMethod& method, const Pose<double>& target, const double* start);
  bool solve_six_axes(bool wants_outside);
  Loop make_loop();
  void place_axes();
  bool eliminate(const Loop& loop);
  bool eliminate_nearby(Loop loop);
  bool has_singular_branch();
  void drop_seeds_outside();
  void keep_exact_seeds();
  void refine_seeds();
  bool sample(int most, bool keeps_limits);
  template <class Next>
  void descend(bool keeps_limits, Next&& next);
  void add(int lane);
  void keep();

  const BranchMethod* method_ = nullptr;
  Pose<double> target_;
  const double* start_ = nullptr;
  PoseDescent descent_;
  PoseSystem check_;
  State<double> state_;
  std::uint64_t tree_ = 0;
  // What the target does not change, kept while problem and start stay the same. A is the first axis, and L the last.
  struct {
    std::uint64_t problem = 0;
    std::vector<double> start;
    Loop loop{{}, {0, 1, 2, 3, 4, 5}, 1};
    Pose<double> X_WA, X_LF;
  } placed_;
  std::vector<Seed> seeds_;
  std::vector<double> found_, q_, scratch_;
  std::vector<Branch> branches_;
  int inside_ = 0;
  std::size_t compared_ = 0;  // A new solution is compared with so many of the latest.
};

}  // namespace jw
