// Shapes on a tree, and the distances of chosen pairs of them.
//
// For one q: place_all(tree, state, q), then work.place(state), then any of work's queries. None allocates, and no
// answer depends on an earlier one, unless the workspace remembers.
#pragma once

#include <array>
#include <memory>
#include <span>

#include "collision/pair.hpp"
#include "kinematics/poses.hpp"

namespace jw {

// Constant once built. The tree must outlive it.
struct CollisionScene {
  struct Solid {
    std::shared_ptr<const Convex> shape;
    Frame frame;
  };
  struct Pair {
    int larger, smaller;   // The order in which the solids are measured.
    bool is_swapped;       // Whether the caller named the smaller first.
    double allowance = 0;  // Added to their distance, so that they may touch.
  };

  CollisionScene(const Tree& tree, std::vector<Solid> solids, const std::vector<std::array<int, 2>>& pairs);

  // The derivative of a distance by v, (nv,). Needs scale_twists(tree, state).
  void gradient(const State<double>& state, const Proximity& proximity, double* row) const noexcept;

  const Tree& tree;
  std::vector<Solid> solids;
  std::vector<Pair> pairs;
  std::uint64_t identity;  // Tells a workspace whether it is still bound to this scene.
};

// One thread's workspace.
class CollisionWork {
 public:
  // Allocates, unless it is bound to this scene already. The scene must outlive the queries.
  void bind(const CollisionScene& scene);
  // After bind(), for poses that change little: each pair's search starts where its last one ended.
  void remember() { hints_.assign(scene_->pairs.size(), Vector::zero()); }
  Vector* hint(int pair) noexcept { return hints_.empty() ? nullptr : &hints_[pair]; }
  void place(const State<double>& state) noexcept;

  // Whether any pair's distance is `margin` or less.
  bool collides(double margin) noexcept;
  // The same, trying one pair first. That becomes the one that is found.
  bool collides(double margin, int& likeliest) noexcept;
  double distance(int pair) noexcept;
  // With no pairs: pair -1 and an infinite distance.
  Proximity closest() noexcept;
  // The pairs closer than `cutoff`, in the scene's order. Valid until the next call.
  std::span<const Proximity> closer_than(double cutoff) noexcept;

  const Placed& placed(int solid) const noexcept { return placed_[solid]; }
  Polytope& polytope() noexcept { return polytope_; }

  // The two phases, for a caller that keeps its own list of pairs.
  JW_INLINE bool may_be_within(const CollisionScene::Pair& pair, double cutoff) const noexcept {
    const Placed &a = placed_[pair.larger], &b = placed_[pair.smaller];
    if (pair.allowance > 0) cutoff = max(cutoff - pair.allowance, 0.0);
    return balls_are_within(a, b, cutoff) && rough_separation(a, b).gap <= cutoff;
  }
  bool measure_pair(int pair, double cutoff, Proximity& found) noexcept;

 private:
  const CollisionScene* scene_ = nullptr;
  std::uint64_t identity_ = 0;
  std::vector<Placed> placed_;
  std::vector<int> moving_;
  std::vector<Proximity> near_;
  std::vector<Vector> hints_;
  Polytope polytope_;
};

}  // namespace jw
