#include "collision/sweep.hpp"

#include "kinematics/configuration.hpp"

namespace jw {
namespace {

// A motion that needs more stops than this is not proved free: that is 5 m at the least gap.
constexpr int kMostStops = 2'000'000;

// A bound on |f'| from `low` to `high`, for a piecewise polynomial f.
double steepest(const Node& node, double low, double high) noexcept {
  double most = 0;
  const int last = count_of(node.breaks);
  for (int piece = 0; piece <= last; ++piece) {
    const double from = piece ? max(low, node.breaks[piece - 1]) : low;
    const double to = piece < last ? min(high, node.breaks[piece]) : high;
    if (from > to) continue;
    const double u = max(abs(from - node.origins[piece]), abs(to - node.origins[piece]));
    double slope = 0;
    for (int i = 0; i + 1 < node.order; ++i) {
      slope = slope * u + (node.order - 1 - i) * abs(node.coefficients[piece * node.order + i]);
    }
    most = max(most, slope);
  }
  return most;
}

// The angular part of a ball or free joint's step.
Vector spin_of(const Axis& axis, const double* step) noexcept {
  return Vector::load(step + axis.node + (axis.motion == Motion::kFree ? 3 : 0));
}

}  // namespace

void Sweep::bind(const CollisionScene& scene) {
  scene_ = &scene;
  work_.bind(scene);
  if (identity_ == scene.identity) return;
  identity_ = 0;
  const Tree& tree = scene.tree;
  state_.resize(tree);
  rate_.resize(tree.graph.size()), part_.resize(tree.nv), q_.resize(tree.nq);
  motion_.assign(tree.axes.size(), {});
  travel_.resize(scene.solids.size());
  watched_.reserve(scene.pairs.size());
  identity_ = scene.identity;
}

// Needs the graph's values at t = 0. No value strays from that by more than its rate.
void Sweep::bound_rates(const double* step) noexcept {
  const Graph& graph = scene_->tree.graph;
  for (int n = 0; n < graph.inputs(); ++n) rate_[n] = abs(step[n]);
  for (int n = graph.inputs(); n < graph.size(); ++n) {
    const Node& node = graph.node(n);
    const double a = state_.graph.value[node.a], b = state_.graph.value[node.b], da = rate_[node.a], db = rate_[node.b];
    switch (node.operation) {
      case Operation::kPolynomial:
        rate_[n] = da * steepest(node, a - da, a + da);
        break;
      case Operation::kSine:
        rate_[n] = da;
        break;
      case Operation::kSum:
        rate_[n] = da + db;
        break;
      case Operation::kProduct:
        rate_[n] = da * (abs(b) + db) + db * (abs(a) + da);
        break;
    }
  }
}

void Sweep::begin(const double* q, const double* step) noexcept {
  const Tree& tree = scene_->tree;
  place_all(tree, state_, q);
  bound_rates(step);
  for (int k = 1; k < count_of(tree.axes); ++k) {
    const Axis& axis = tree.axes[k];
    AxisMotion& motion = motion_[k];
    if (axis.motion == Motion::kTurn) motion.turn = rate_[axis.node];
    if (axis.motion == Motion::kSlide) motion.slide = rate_[axis.node];
    if (axis.motion == Motion::kBall || axis.motion == Motion::kFree) motion.turn = length(spin_of(axis, step));
    if (axis.motion == Motion::kFree) motion.slide = length(Vector::load(step + axis.node));
    motion.turn_from_world = motion_[axis.parent].turn_from_world + motion.turn;
  }
  aim_axes(step);
  work_.place(state_);
}

void Sweep::move_to(const double* q, const double* step, double t) noexcept {
  const Tree& tree = scene_->tree;
  for (int i = 0; i < tree.nv; ++i) part_[i] = t * step[i];
  integrate(tree, q, part_.data(), q_.data());
  place_all(tree, state_, q_.data());
  aim_axes(step);
  work_.place(state_);
}

void Sweep::aim_axes(const double* step) noexcept {
  const Tree& tree = scene_->tree;
  for (int k = 1; k < count_of(tree.axes); ++k) {
    const Axis& axis = tree.axes[k];
    const Mat3<double>& R = state_.pose[k].R;
    AxisMotion& motion = motion_[k];
    motion.about = motion.along = R.z;
    if (axis.motion != Motion::kBall && axis.motion != Motion::kFree) continue;
    if (motion.turn > 0) motion.about = R * spin_of(axis, step) * (1 / motion.turn);
    if (motion.slide > 0) motion.along = R * Vector::load(step + axis.node) * (1 / motion.slide);
  }
}

// A bound, for the next `span` of t, on the speed of a solid's points as seen from the axis `base` above it: in any
// direction, or along a normal that is fixed to the base. A point's distance from an axis grows by no more than the
// axes below move it, and an axis tilts by no more than those above turn.
double Sweep::speed(int solid, int base, const Vector* normal, double span) const noexcept {
  const Placed& placed = work_.placed(solid);
  double any_way = 0, along_normal = 0;
  for (int k = scene_->solids[solid].frame.axis; k != base; k = scene_->tree.axes[k].parent) {
    const AxisMotion& motion = motion_[k];
    const double tilt = (motion.turn_from_world - motion_[base].turn_from_world) * span;
    if (motion.turn > 0) {
      const double arm = length(cross(placed.centre - state_.pose[k].p, motion.about)) + placed.shape->radius;
      const double swing = motion.turn * (arm + any_way * span);
      any_way += swing;
      if (normal) along_normal += swing * min(length(cross(*normal, motion.about)) + tilt - motion.turn * span, 1.0);
    }
    if (motion.slide > 0) {
      any_way += motion.slide;
      if (normal) along_normal += motion.slide * min(abs(dot(*normal, motion.along)) + tilt, 1.0);
    }
  }
  return normal ? along_normal : any_way;
}

// For how much of t, up to `most`, a pair surely stays farther apart than the margin.
double Sweep::free_span(const CollisionScene::Pair& pair, const Separation& apart, double margin,
                        double most) const noexcept {
  int base = scene_->solids[pair.larger].frame.axis, other = scene_->solids[pair.smaller].frame.axis;
  while (base != other) {
    int& later = base > other ? base : other;
    later = scene_->tree.axes[later].parent;
  }
  const Vector* normal = dot(apart.normal, apart.normal) == 0 ? nullptr : &apart.normal;
  const auto within = [&](double span) {
    const double closing = speed(pair.larger, base, normal, span) + speed(pair.smaller, base, normal, span);
    return closing * span <= apart.gap - margin ? span : (apart.gap - margin) / closing;
  };
  // Speeds are lower over a shorter span, so one between the proved and the hoped-for may prove more.
  double proved = within(most);
  for (int attempt = 0; attempt < 3 && 2 * proved < most; ++attempt) {
    const double hoped = std::sqrt(proved * most), reached = within(hoped);
    if (reached < hoped) most = hoped;
    proved = max(proved, reached);
  }
  return proved;
}

std::span<const double> Sweep::travel(const double* q, const double* step) noexcept {
  begin(q, step);
  for (int i = 0; i < count_of(travel_); ++i) travel_[i] = speed(i, 0, nullptr, 1);
  return travel_;
}

SweepResult Sweep::check(const double* q, const double* step, double margin, std::span<const double> extra,
                         void (*poll)()) {
  const auto& pairs = scene_->pairs;
  const auto margin_of = [&](int pair) { return margin - pairs[pair].allowance + (extra.empty() ? 0 : extra[pair]); };
  travel(q, step);
  watched_.clear();
  for (int i = 0; i < count_of(pairs); ++i) {
    const double reach = margin_of(i) + travel_[pairs[i].larger] + travel_[pairs[i].smaller];
    const Placed &a = work_.placed(pairs[i].larger), &b = work_.placed(pairs[i].smaller);
    if (!std::isfinite(reach)) return {i, 0};
    if (balls_are_within(a, b, reach) && !(rough_separation(a, b).gap > reach)) watched_.push_back({i, 0, 0});
  }
  double t = 0;
  for (int stops = 0;; ++stops) {
    if (stops % 16 == 15) poll();
    SweepResult next{-1, 1};
    int kept = 0;
    for (Watch watch : watched_) {
      // Pairs that will soon be due share this stop's poses.
      if (watch.renew_from <= t) {
        const auto& pair = pairs[watch.pair];
        const double least = margin_of(watch.pair);
        const Placed &a = work_.placed(pair.larger), &b = work_.placed(pair.smaller);
        Separation apart = rough_separation(a, b);
        if (!(apart.gap > max(least, 0.0) + b.shape->radius))
          apart = fair_separation(a, b, least, work_.polytope(), work_.hint(watch.pair));
        if (!(apart.gap > least + kSweepTolerance)) return {watch.pair, t};
        // Half the tolerance is kept in hand, for rounding and so that the margin itself is never reached.
        const double span = free_span(pair, apart, least + kSweepTolerance / 2, 1 - t);
        if (span >= 1 - t) continue;
        watch.free_until = max(t + span, watch.free_until);
        watch.renew_from = t + 0.7 * (watch.free_until - t);
      }
      if (watch.free_until < next.fraction) next = {watch.pair, watch.free_until};
      watched_[kept++] = watch;
    }
    watched_.resize(kept);
    if (next.pair < 0 || stops == kMostStops) return next;
    t = next.fraction;
    move_to(q, step, t);
  }
}

}  // namespace jw
