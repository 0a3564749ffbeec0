#include "collision/scene.hpp"

#include <atomic>

namespace jw {

CollisionScene::CollisionScene(const Tree& tree_, std::vector<Solid> solids_,
                               const std::vector<std::array<int, 2>>& named)
    : tree(tree_), solids(std::move(solids_)) {
  static std::atomic<std::uint64_t> scenes_built = 0;
  identity = ++scenes_built;
  for (const Solid& solid : solids) {
    require(solid.shape != nullptr, "a solid has no shape");
    require_index(solid.frame.axis, tree.axes.size(), "axis");
    require(solid.shape->form != Form::kHalfSpace || solid.frame.axis == 0, "a half-space cannot move");
  }
  for (const auto& [first, second] : named) {
    require_index(first, solids.size(), "solid");
    require_index(second, solids.size(), "solid");
    require(solids[first].frame.axis != solids[second].frame.axis, "the solids of a pair move as one");
    const bool swaps = solids[first].shape->radius < solids[second].shape->radius;
    pairs.push_back({swaps ? second : first, swaps ? first : second, swaps});
  }
}

void CollisionScene::gradient(const State<double>& state, const Proximity& proximity, double* row) const noexcept {
  std::fill_n(row, tree.nv, 0.0);
  if (proximity.pair < 0) return;
  const Pair& pair = pairs[proximity.pair];
  int first = solids[pair.larger].frame.axis, second = solids[pair.smaller].frame.axis;
  if (pair.is_swapped) std::swap(first, second);
  // Axes that carry both change nothing. Parents come first, so the later axis is never such a one.
  while (first != second) {
    const bool is_first = first > second;
    int& k = is_first ? first : second;
    const Vector& point = is_first ? proximity.on_first : proximity.on_second;
    for (int t = tree.axes[k].first_term; t < tree.axes[k].end_term; ++t) {
      const double rate = dot(proximity.normal, state.term_twist[t].at(point));
      row[tree.terms[t].coordinate] += is_first ? -rate : rate;
    }
    k = tree.axes[k].parent;
  }
}

void CollisionWork::bind(const CollisionScene& scene) {
  scene_ = &scene;
  if (identity_ == scene.identity) return;
  identity_ = 0;
  placed_.clear(), moving_.clear();
  for (const auto& [shape, frame] : scene.solids) {
    if (frame.axis != 0) moving_.push_back(count_of(placed_));
    placed_.push_back({shape.get(), frame.placement, frame.placement * shape->centre});
  }
  near_.reserve(scene.pairs.size());
  identity_ = scene.identity;
}

void CollisionWork::place(const State<double>& state) noexcept {
  for (const int i : moving_) {
    const Frame& frame = scene_->solids[i].frame;
    Placed& solid = placed_[i];
    solid.pose = state.pose[frame.axis] * frame.placement;
    solid.centre = solid.pose * solid.shape->centre;
  }
}

bool CollisionWork::measure_pair(int index, double cutoff, Proximity& found) noexcept {
  const auto& pair = scene_->pairs[index];
  if (!measure(placed_[pair.larger], placed_[pair.smaller], cutoff - pair.allowance, polytope_, found, hint(index)))
    return false;
  found.pair = index, found.distance += pair.allowance;
  if (pair.is_swapped) std::swap(found.on_first, found.on_second), found.normal = -found.normal;
  return true;
}

bool CollisionWork::collides(double margin) noexcept {
  int none = -1;
  return collides(margin, none);
}

bool CollisionWork::collides(double margin, int& likeliest) noexcept {
  const auto& pairs = scene_->pairs;
  const auto is_within = [&](const CollisionScene::Pair& pair) {
    return may_be_within(pair, margin) &&
           are_within(placed_[pair.larger], placed_[pair.smaller], margin - pair.allowance, polytope_);
  };
  if (likeliest >= 0 && likeliest < count_of(pairs) && is_within(pairs[likeliest])) return true;
  for (int i = 0; i < count_of(pairs); ++i) {
    if (i != likeliest && is_within(pairs[i])) return likeliest = i, true;
  }
  return false;
}

double CollisionWork::distance(int pair) noexcept {
  return signed_distance(placed_[scene_->pairs[pair].larger], placed_[scene_->pairs[pair].smaller], polytope_) +
         scene_->pairs[pair].allowance;
}

Proximity CollisionWork::closest() noexcept {
  const Vector nowhere{kNaN, kNaN, kNaN};
  Proximity best{-1, kInfinity, nowhere, nowhere, nowhere}, found;
  const auto& pairs = scene_->pairs;
  // Starting with the likeliest pair lets the broad phase dismiss most others.
  int likeliest = -1;
  double least = kInfinity;
  for (int i = 0; i < count_of(pairs); ++i) {
    const double gap = rough_separation(placed_[pairs[i].larger], placed_[pairs[i].smaller]).gap;
    if (gap < least) least = gap, likeliest = i;
  }
  if (likeliest >= 0 && measure_pair(likeliest, kInfinity, found)) best = found;
  for (int i = 0; i < count_of(pairs); ++i) {
    if (i != likeliest && may_be_within(pairs[i], best.distance) && measure_pair(i, best.distance, found)) best = found;
  }
  return best;
}

std::span<const Proximity> CollisionWork::closer_than(double cutoff) noexcept {
  near_.clear();
  Proximity found;
  for (int i = 0; i < count_of(scene_->pairs); ++i) {
    if (may_be_within(scene_->pairs[i], cutoff) && measure_pair(i, cutoff, found)) near_.push_back(found);
  }
  return near_;
}

}  // namespace jw
