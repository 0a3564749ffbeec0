// Finds the best pose for a frame from nothing, with one restart a lane.
//
// The root is placed first. With it frozen the limbs are separate problems, so each keeps the best of its own
// restarts, and the same is repeated one joint farther out. The odds of success thus add up limb by limb,
// where restarts of the whole body would have to get every limb right at once.
#pragma once

#include <cstdint>

#include "ik/markers/solver.hpp"

namespace jw {

class MarkerSearch {
 public:
  MarkerSearch(const MarkerProblem& problem, MarkerSolver<Pack>& solver);

  // Takes each lane of solver.q, the pose of some other moment, to near the minimum of its loaded frame.
  // Load the frames again afterwards.
  void approach();

  // Replaces q, the first guess, with a pose from which a descent should reach the lowest minimum.
  void search(const MarkerTrial& trial, std::size_t frame, std::span<double> q);

 private:
  void confine();
  void place_root(bool restart);
  void scatter(std::span<const double> q);
  void restart_from(int level, bool root_only);
  bool root_is_at_limit(std::span<const double> q) const;
  bool keep_best(int level, std::span<double> q);
  void find_subtree_costs();
  double random();

  const MarkerProblem& problem_;
  const Tree& tree_;
  MarkerSolver<Pack>& solver_;
  std::vector<Pack> step_, weights_;
  std::vector<Vec3<Pack>> no_force_;
  std::vector<char> observed_;
  std::uint64_t seed_ = 0;
};

}  // namespace jw
