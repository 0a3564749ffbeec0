#include "ik/markers/search.hpp"

namespace jw {
namespace {

constexpr MarkerDescent kRough{.iterations = 14, .tolerance = 3e-2, .near = false, .bound_passes = 2, .rough = true};
constexpr int kMostRounds = 6;
constexpr int kDeepestRestart = 5;  // Bounds the work on long chains, such as a spine.

// The first lane holds the pose so far, and wins a tie.
int best_lane(const Pack& cost) {
  int best = 0;
  for (int l = 1; l < kLanes; ++l) {
    if (lane(cost, l) < 0.999 * lane(cost, best) - 1e-11) best = l;
  }
  return best;
}

}  // namespace

MarkerSearch::MarkerSearch(const MarkerProblem& problem, MarkerSolver<Pack>& solver)
    : problem_(problem),
      tree_(problem.tree),
      solver_(solver),
      step_(tree_.nv),
      weights_(problem.markers.size()),
      no_force_(problem.closures.size(), Vec3<Pack>::zero()),
      observed_(tree_.nv) {}

void MarkerSearch::approach() {
  confine();
  place_root(false);
  solver_.descend(kRough);
}

// A spline knee bent by a whole turn more sits on the spline's extension, and may fit a little better there.
// Long steps must not find such poses, so they stay within half a turn of the default.
void MarkerSearch::confine() {
  for (int i = 0; i < tree_.nv; ++i) {
    const auto& coordinate = problem_.coordinates[i];
    const int at = tree_.position[i];
    if (at < 0 || !coordinate.is_angle || coordinate.periodic || coordinate.upper - coordinate.lower < 2 * kPi)
      continue;
    Pack &lower = solver_.system.lower[i], &upper = solver_.system.upper[i];
    const Pack low = min(solver_.q[at], problem_.start[at] - kPi), high = max(solver_.q[at], problem_.start[at] + kPi);
    lower = min(max(lower, low), upper), upper = max(min(upper, high), lower);
  }
}

// Moves the whole model onto the markers as one rigid body. With `restart`, all lanes but the first turn at
// random.
void MarkerSearch::place_root(bool restart) {
  // Limbs are not yet in place, so their markers only settle what the root's own leave open.
  std::vector<Pack>& weights = solver_.system.weight;
  weights_ = weights;
  for (int m = 0; m < count_of(weights); ++m) {
    weights[m] *= std::ldexp(1.0, -6 * std::clamp(problem_.level[problem_.markers[m].point.axis], 0, 3));
  }
  if (restart) restart_from(0, true);
  for (int i = 0; i < tree_.nv; ++i) solver_.frozen[i] = problem_.level_of(i) > 0 || problem_.coordinates[i].is_angle;
  solver_.descend({.iterations = 2, .rough = true});
  for (int i = 0; i < tree_.nv; ++i) solver_.frozen[i] = problem_.level_of(i) > 0;
  solver_.descend(kRough);
  std::ranges::fill(solver_.frozen, 0);
  weights = weights_;
}

void MarkerSearch::search(const MarkerTrial& trial, std::size_t frame, std::span<double> q) {
  seed_ = 0;  // The same frame always gives the same answer.
  solver_.system.load(trial, [&](int) { return frame; });
  // A target that lies whole turns away would never be reached by descent.
  for (int j = 0; j < count_of(problem_.tasks); ++j) {
    const auto& task = problem_.tasks[j];
    if (task.node < tree_.nv && tree_.position[task.node] >= 0 && task.slack == 0 &&
        any(solver_.system.task_weight[j] > 0.0)) {
      q[tree_.position[task.node]] = lane(solver_.system.target[j], 0);
    }
  }
  scatter(q);
  confine();
  // Limits that allow a whole turn rule out no pose, but would stop a descent where the two ends meet.
  for (int i = 0; i < tree_.nv; ++i) {
    const auto& coordinate = problem_.coordinates[i];
    if (!coordinate.periodic || coordinate.upper - coordinate.lower < 2 * kPi - 1e-6) continue;
    solver_.system.lower[i] = -kInfinity, solver_.system.upper[i] = kInfinity;
  }
  find_subtree_costs();
  for (int i = 0; i < tree_.nv; ++i) {
    const auto& points = solver_.system.sums(problem_.coordinates[i].owner).points;
    observed_[i] = any(points.mass + points.inertia.xx + points.inertia.yy > 0.0);
  }
  int on_root = 0;
  for (int m = 0; m < count_of(weights_); ++m) {
    on_root += problem_.level[problem_.markers[m].point.axis] == 0 && any(solver_.system.weight[m] > 0.0);
  }

  // A limit on the root's angles can catch it on the way round.
  for (int round = 0; round < kMostRounds && (round == 0 || root_is_at_limit(q)); ++round) {
    scatter(q);
    place_root(true);
    const int best = best_lane(solver_.cost);
    for (int i = 0; i < tree_.nq; ++i) q[i] = lane(solver_.q[i], best);
  }

  // Goes on until so many rounds in a row have found nothing better.
  const auto restart = [&](int level, int quiet_rounds) {
    for (int round = 0, quiet = 0; round < kMostRounds && quiet < quiet_rounds; ++round) {
      scatter(q);
      restart_from(level, false);
      for (int i = 0; i < tree_.nv; ++i) solver_.frozen[i] = problem_.level_of(i) < level;
      solver_.descend(kRough);
      quiet = keep_best(level, q) ? 0 : quiet + 1;
    }
    std::ranges::fill(solver_.frozen, 0);
  };
  // Without three markers of its own the root is only roughly right, and has to be searched along with the
  // limbs.
  for (int sweep = 0; sweep < (on_root >= 3 ? 1 : 3); ++sweep) {
    if (on_root < 3) restart(0, 3);
    for (int level = 1; level < std::min(problem_.levels, kDeepestRestart + 1); ++level)
      restart(level, std::max(4 - level, 1));
  }
  scatter(q);
  solver_.descend({.iterations = 30, .tolerance = 1e-3, .rough = true});
  for (int i = 0; i < tree_.nq; ++i) q[i] = lane(solver_.q[i], 0);
  problem_.choose_equivalent(q, problem_.start);
}

bool MarkerSearch::root_is_at_limit(std::span<const double> q) const {
  for (int i = 0; i < tree_.nv; ++i) {
    const auto& coordinate = problem_.coordinates[i];
    if (problem_.level_of(i) > 0 || !coordinate.is_angle || tree_.position[i] < 0) continue;
    const double value = q[tree_.position[i]];
    if (coordinate.lower < coordinate.upper && min(value - coordinate.lower, coordinate.upper - value) < 0.1)
      return true;
  }
  return false;
}

void MarkerSearch::scatter(std::span<const double> q) { std::ranges::copy(q, solver_.q.begin()); }

// Gives the observed angles at `level` and beyond random values within their limits.
void MarkerSearch::restart_from(int level, bool root_only) {
  for (int i = 0; i < tree_.nv; ++i) {
    const auto& coordinate = problem_.coordinates[i];
    step_[i] = 0.0;
    const int own = problem_.level_of(i), at = tree_.position[i];
    if (own < level || (root_only && own > 0) || !coordinate.is_angle || !observed_[i]) continue;
    const double middle = at < 0 ? 0.0 : problem_.start[at];
    const double low = max(coordinate.lower, middle - kPi), high = min(coordinate.upper, middle + kPi);
    // The three restarts fall in different thirds of the range.
    const double phase = random(), spacing = random() < 0.5 ? 1. / 3 : 2. / 3;
    step_[i] = gather<Pack>([&](int l) {
      const double value = low + (high - low) * std::fmod(phase + l * spacing, 1.0);
      return l == 0 ? 0.0 : value - (at < 0 ? 0.0 : lane(solver_.q[at], l));
    });
  }
  integrate(tree_, solver_.q.data(), step_.data(), solver_.q.data());
}

// Each subtree that starts at `level` takes its coordinates from the lane in which it fits best. Returns
// whether a restart clearly won anywhere.
bool MarkerSearch::keep_best(int level, std::span<double> q) {
  bool improved = false;
  find_subtree_costs();
  for (int i = 0; i < tree_.nv; ++i) {
    if (problem_.level_of(i) < level) continue;
    int head = problem_.coordinates[i].owner;
    while (problem_.level[tree_.axes[head].parent] >= level) head = tree_.axes[head].parent;
    const Pack& cost = solver_.system.sums(head).cost;
    const int best = best_lane(cost);
    improved = improved || lane(cost, best) < 0.9 * lane(cost, 0) - 1e-8;
    // A quaternion joint's first coordinate stands for all of its positions.
    const int first = std::max(tree_.position[i], tree_.quaternion_start[i]);
    const int count = tree_.position[i] >= 0                                              ? 1
                      : tree_.axes[problem_.coordinates[i].owner].motion == Motion::kFree ? 7
                                                                                          : 4;
    for (int at = first; first >= 0 && at < std::min(first + count, tree_.nq); ++at) q[at] = lane(solver_.q[at], best);
  }
  return improved;
}

void MarkerSearch::find_subtree_costs() {
  solver_.system.rough = true;
  solver_.system.evaluate(solver_.q.data());
  solver_.system.differentiate(no_force_.data());
}

// Uniform in [0, 1), from a linear congruential generator with Knuth's constants.
double MarkerSearch::random() {
  seed_ = seed_ * 6364136223846793005u + 1442695040888963407u;
  return std::ldexp(static_cast<double>(seed_ >> 11), -53);
}

}  // namespace jw
