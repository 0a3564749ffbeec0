// A way round obstacles in joint space: two random trees that grow towards each other (Kuffner and LaValle, 2000),
// and then shortcuts. Edges are only sampled, and the final way is proved.
#pragma once

#include <functional>
#include <optional>

#include "collision/sweep.hpp"

namespace jw {

// For a tree whose nq is its nv.
struct DetourProblem {
  using Pose = std::vector<double>;
  std::vector<Pose> starts, goals;
  Pose low, high;  // Of the search.
  double margin;
  int attempts;  // To grow a tree.
  std::uint64_t seed;
  std::function<bool(const Pose&)> allows;  // Whether a way may turn there; empty if anywhere.
};

struct Detour {
  int start, goal;
  std::vector<DetourProblem::Pose> waypoints;
};

// Passes checkpoints. The answer depends on the problem alone.
std::optional<Detour> search_detour(const CollisionScene& scene, const DetourProblem& problem);

}  // namespace jw
