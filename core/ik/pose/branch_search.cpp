#include "ik/pose/branch_search.hpp"

#include <limits>
#include <tuple>

#include "numerics/least_squares.hpp"

namespace jw {
namespace {

constexpr double kRefined = 1e-12;         // m and rad: where refinement stops.
constexpr double kAccepted = 5e-7;         // Leaves room, within 1e-6, for moving a joint onto its limit.
constexpr double kSame = 2e-5;             // Rad. Refinement fixes a double root only to the root of its tolerance.
constexpr double kFarthestRefined = 0.05;  // Rad, for a seed from a closed form that is in no doubt.
constexpr double kLeastVolume = 1e-8;      // The Jacobian's determinant, in units of the arm's size.
constexpr int kMostOfSixAxes = 16, kAll = std::numeric_limits<int>::max();
constexpr int kNeighbours = 40;    // The seeds of four swivels, and some that took longer.
constexpr int kQuietSamples = 96;  // Sampling ends after so many starts that find nothing new.

double wrapped(double angle) noexcept { return angle - 2 * kPi * nearest_integer(angle * (0.5 / kPi)); }

}  // namespace

bool BranchSearch::find(const BranchMethod& method, const Pose<double>& target, const double* start,
                        bool wants_outside) {
  begin(method, target, start);
  bool complete = false;
  if (method.has_axes()) {
    complete = solve_six_axes(wants_outside);
  } else {
    sample(kAll, true);
    const bool may_be_finite = count_of(method.problem.unknowns) <= method.problem.rows;
    if (wants_outside && may_be_finite) sample(kAll, false);
  }
  sort();
  return complete;
}

bool BranchSearch::solve_six_axes(bool wants_outside) {
  const BranchMethod& method = *method_;
  const Loop loop = make_loop();
  if (method.triple != AxisTriple::kNone) {
    const auto verdict = solve_closed_form(loop.reordered(method.triple_order), method.triple, method.defect, seeds_);
    if (!wants_outside && method.orders.empty() && !verdict.doubtful) drop_seeds_outside();
    const int proposed = count_of(seeds_);
    if (method.orders.empty()) keep_exact_seeds();
    refine_seeds();
    if (verdict.continuum) return sample(0, true), false;
    const bool lost_a_seed = !method.orders.empty() && count_of(branches_) < proposed;
    if (!verdict.doubtful && !lost_a_seed) return true;
  }
  // Samples of a continuum can make up the count of its multiple root.
  if (eliminate(loop) && !has_singular_branch()) return true;
  // Nearby targets vouch only for the regular solutions, so singular ones are sought from many starts.
  const bool has_all_regular = eliminate_nearby(loop), found_more = sample(kMostOfSixAxes, true);
  return has_all_regular && !found_more && !has_singular_branch();
}

bool BranchSearch::propose_nearest(const BranchMethod& method, const Pose<double>& target, const double* start,
                                   double* q) {
  if (method.triple == AxisTriple::kNone || !method.orders.empty()) return false;
  begin(method, target, start);
  const PoseProblem& problem = method.problem;
  const auto verdict =
      solve_closed_form(make_loop().reordered(method.triple_order), method.triple, method.defect, seeds_);
  if (verdict.continuum || verdict.doubtful) return false;
  Pack least(kInfinity), which(-1.0);
  for (int first = 0; first < count_of(seeds_); first += kLanes) {
    const auto seed = [&](int l) { return std::min(first + l, count_of(seeds_) - 1); };
    Pack distance2(0.0);
    for (int i = 0; i < 6; ++i) {
      const PoseProblem::Unknown& unknown = problem.unknowns[i];
      const double from = start[problem.tree.position[unknown.v]];
      const Pack below(unknown.lower - from - 1e-8), above(unknown.upper - from + 1e-8);
      Pack turn = jw::gather<Pack>([&](int l) { return seeds_[seed(l)][i]; });  // Within half a turn.
      turn += select(turn < below, 2 * kPi, select(turn > above, -2 * kPi, Pack(0.0)));
      distance2 += select(turn < below || turn > above, kInfinity, turn * turn);
    }
    which = select(distance2 < least, jw::gather<Pack>([&](int l) { return static_cast<double>(seed(l)); }), which);
    least = min(distance2, least);
  }
  int best = 0;
  for (int l = 1; l < kLanes; ++l) best = lane(least, l) < lane(least, best) ? l : best;
  if (lane(which, best) < 0) return false;
  std::copy_n(start, q_.size(), q);
  for (int i = 0; i < 6; ++i)
    q[problem.tree.position[problem.unknowns[i].v]] += seeds_[static_cast<int>(lane(which, best))][i];
  return problem.choose_turns(q, start);
}

void BranchSearch::gather(const BranchMethod& method, const Pose<double>& target, const double* start,
                          const double* seeds, int count) {
  begin(method, target, start);
  const int nq = count_of(q_);
  compared_ = kNeighbours;
  descend(false, [&](int) {
    for (; count > 0; --count, seeds += nq) {
      if (std::any_of(seeds, seeds + nq, [](double x) { return std::isnan(x); })) continue;
      std::copy_n(seeds, nq, q_.begin());
      --count, seeds += nq;
      return true;
    }
    return false;
  });
  sort();
}

void BranchSearch::begin(const BranchMethod& method, const Pose<double>& target, const double* start) {
  method_ = &method, target_ = target, start_ = start, inside_ = 0, compared_ = kAll;
  const Tree& tree = method.problem.tree;
  q_.resize(tree.nq), scratch_.resize(6 * tree.nv);
  seeds_.clear(), found_.clear(), branches_.clear();
}

void BranchSearch::sort() {
  std::ranges::sort(branches_, {}, [](const Branch& b) { return std::tuple(b.outside, b.distance2, b.at); });
}

// The loop's angles are measured from the start, so that a free one, left at 0, keeps the start's value.
Loop BranchSearch::make_loop() {
  const PoseProblem& problem = method_->problem;
  const bool is_placed =
      placed_.problem == problem.identity && std::equal(placed_.start.begin(), placed_.start.end(), start_);
  if (!is_placed) place_axes();
  Loop loop = placed_.loop;
  loop.link[5] = placed_.X_LF * inverse(target_) * placed_.X_WA;
  loop.link[5].p = loop.link[5].p * (1 / problem.length);
  return loop;
}

void BranchSearch::place_axes() {
  const PoseProblem& problem = method_->problem;
  const Tree& tree = problem.tree;
  const Frame& frame = problem.tasks[0].frame;
  placed_.problem = 0;
  if (tree_ != tree.identity) tree_ = 0, state_.resize(tree), tree_ = tree.identity;
  placed_.start.assign(start_, start_ + tree.nq);
  frame_jacobian(tree, state_, start_, frame, Reference::kSpatial, scratch_.data());
  const Pose<double> X_WF = state_.pose[frame.axis] * frame.placement;
  std::array<Pose<double>, 6> axis;  // Each has its z on a joint's axis.
  Vec3<double> origin = X_WF.p;
  for (int i = 5; i >= 0; --i) {
    const auto part = [&](int row) { return scratch_[row * tree.nv + problem.unknowns[i].v]; };
    const Vec3<double> z{part(3), part(4), part(5)};
    origin = cross(z, Vec3<double>{part(0), part(1), part(2)}) + z * dot(z, origin);
    const double sign = z.z < 0 ? -1 : 1, k = 1 / (1 + abs(z.z));
    const Vec3<double> x{1 - k * z.x * z.x, -k * z.x * z.y, -sign * z.x};
    axis[i] = {{x, cross(z, x), z}, origin};
  }
  for (int i = 0; i < 5; ++i) {
    Pose<double>& link = placed_.loop.link[i] = inverse(axis[i]) * axis[i + 1];
    link.p = link.p * (1 / problem.length);
  }
  placed_.X_LF = inverse(axis[5]) * X_WF, placed_.X_WA = axis[0], placed_.problem = problem.identity;
}

// The list is complete once it has as many solutions as some order's polynomial has real roots.
bool BranchSearch::eliminate(const Loop& loop) {
  return std::ranges::any_of(method_->orders, [&](int order) {
    const int real = solve_by_elimination(loop.reordered(order), seeds_);
    refine_seeds();
    return real == count_of(branches_);
  });
}

// A special target, as with the tool along the first axis, can make roots coincide or the matrix singular. Its regular
// solutions survive a small move, and a pair that is about to vanish survives it in one of two directions.
bool BranchSearch::eliminate_nearby(Loop loop) {
  const Pose<double> closing = loop.link[5];
  const auto holds_when_moved = [&](double size) {
    const Pose<double> nudge{to_matrix(exp_rotation(Vec3<double>{0.71, -0.53, 0.37} * size)),
                             Vec3<double>{0.23, 0.41, -0.31} * size};
    loop.link[5] = closing * nudge;
    return eliminate(loop);
  };
  return std::ranges::any_of(std::array{2e-3, 3e-2}, [&](double size) {
    const bool one_way = holds_when_moved(size);
    return holds_when_moved(-size) && one_way;
  });
}

bool BranchSearch::has_singular_branch() {
  const PoseProblem& problem = method_->problem;
  return std::ranges::any_of(branches_, [&](const Branch& branch) {
    frame_jacobian(problem.tree, state_, q(branch), problem.tasks[0].frame, Reference::kWorldAligned, scratch_.data());
    double columns[6][6], volume = 1;
    for (int i = 0; i < 6; ++i) {
      for (int row = 0; row < 6; ++row) {
        columns[i][row] = scratch_[row * problem.tree.nv + problem.unknowns[i].v] / (row < 3 ? problem.length : 1);
      }
    }
    triangulate(columns, 6);
    for (int i = 0; i < 6; ++i) volume *= columns[i][i];
    return !(abs(volume) > kLeastVolume);
  });
}

void BranchSearch::drop_seeds_outside() {
  const PoseProblem& problem = method_->problem;
  unsigned outside = 0;
  for (int i = 0; i < 6; ++i) {
    const PoseProblem::Unknown& unknown = problem.unknowns[i];
    if (unknown.spins()) continue;
    const double middle = (unknown.lower + unknown.upper) / 2 - start_[problem.tree.position[unknown.v]];
    const double farthest = (unknown.upper - unknown.lower) / 2 + kFarthestRefined;
    for (int n = 0; n < count_of(seeds_); ++n) {
      outside |= unsigned(abs(wrapped(seeds_[n][i] - middle)) > farthest) << n;
    }
  }
  int kept = 0;
  for (int n = 0; n < count_of(seeds_); ++n) seeds_[kept] = seeds_[n], kept += !(outside >> n & 1);
  seeds_.resize(kept);
}

// An ideal arm's seeds are mostly solutions as they stand, and to check them costs less than to start a descent.
void BranchSearch::keep_exact_seeds() {
  const PoseProblem& problem = method_->problem;
  const int count = count_of(seeds_);
  check_.reset(problem, Reference::kWorldAligned, 1);
  check_.target[0] = spread<Pack>(target_);
  std::copy_n(start_, q_.size(), check_.q.begin());
  int inexact = 0;
  for (int first = 0; first < count; first += kLanes) {
    for (int i = 0; i < 6; ++i) {
      const int at = problem.tree.position[problem.unknowns[i].v];
      check_.q[at] = start_[at] + jw::gather<Pack>([&](int l) { return seeds_[std::min(first + l, count - 1)][i]; });
    }
    const Mask exact = check_.meets(kRefined);
    for (int l = 0; l < std::min(kLanes, count - first); ++l) {
      if (!lane(exact, l)) {
        seeds_[inexact++] = seeds_[first + l];
        continue;
      }
      for (int i = 0; i < count_of(q_); ++i) q_[i] = lane(check_.q[i], l);
      keep();
    }
  }
  seeds_.resize(inexact);
}

void BranchSearch::refine_seeds() {
  if (seeds_.empty()) return;
  const PoseProblem& problem = method_->problem;
  descend(false, [&](int n) {
    if (n >= count_of(seeds_)) return false;
    std::copy_n(start_, q_.size(), q_.begin());
    for (int i = 0; i < 6; ++i) q_[problem.tree.position[problem.unknowns[i].v]] += seeds_[n][i];
    return true;
  });
  seeds_.clear();
}

// Descends from the start itself, and then from random ones. More than `most` solutions are not branches but samples of
// a continuum, and then only as many are kept as it takes to have one within the limits. Returns whether any was new.
bool BranchSearch::sample(int most, bool keeps_limits) {
  const int listed = count_of(branches_);
  std::size_t known = 0;
  int last_news = 0;
  descend(keeps_limits, [&](int n) {
    if (n == 0) return std::copy_n(start_, q_.size(), q_.begin()), true;
    if (known != branches_.size()) known = branches_.size(), last_news = n;
    const bool has_enough = count_of(branches_) > most && inside_ > 0;
    if (has_enough || n >= method_->samples || n > last_news + kQuietSamples) return false;
    method_->problem.draw(start_, 0, n, q_.data(), scratch_.data());
    return true;
  });
  if (count_of(branches_) <= most || inside_ == 0) return count_of(branches_) > listed;
  const auto first_inside = std::ranges::find(branches_, false, &Branch::outside) - branches_.begin();
  branches_.resize(std::max<std::size_t>(listed, first_inside + 1));
  return true;
}

// next(n) writes the n-th start to q_, or returns false.
template <class Next>
void BranchSearch::descend(bool keeps_limits, Next&& next) {
  descent_.reset(method_->problem,
                 {.position_tolerance = kRefined, .orientation_tolerance = kRefined, .keeps_limits = keeps_limits});
  int loaded = 0, running = 0;
  for (bool more = true;;) {
    for (int l = 0; l < kLanes && more; ++l) {
      if (descent_.is_running(l) || !(more = next(loaded))) continue;
      descent_.load(l, &target_, q_.data(), PoseDescent::kPatience);
      ++loaded, ++running;
    }
    if (running == 0) return;
    const Mask stopped = descent_.iterate();
    for (int l = 0; l < kLanes; ++l) {
      if (lane(stopped, l)) --running, add(l);
    }
  }
}

void BranchSearch::add(int lane) {
  const PoseProblem& problem = method_->problem;
  for (int t = 0; t < count_of(problem.tasks); ++t) {
    if (!(max(descent_.position_error(lane, t), descent_.orientation_error(lane, t)) <= kAccepted)) return;
  }
  descent_.read(lane, q_.data()), keep();
}

void BranchSearch::adopt(const double* q) { std::copy_n(q, q_.size(), q_.begin()), keep(); }

void BranchSearch::keep() {
  const PoseProblem& problem = method_->problem;
  const bool inside = problem.choose_turns(q_.data(), start_);
  for (const Branch& known : std::span(branches_).last(std::min(compared_, branches_.size()))) {
    const auto agrees = [&](const PoseProblem::Unknown& unknown) {
      const int at = problem.tree.position[unknown.v];
      if (at < 0) return problem.squared_distance(q(known), q_.data()) < kSame * kSame;
      const double apart = q(known)[at] - q_[at];
      return abs(unknown.periodic ? wrapped(apart) : apart) < kSame;
    };
    // From the last joint, in which branches differ most often.
    if (std::all_of(problem.unknowns.rbegin(), problem.unknowns.rend(), agrees) && known.outside != inside) return;
  }
  branches_.push_back({!inside, problem.squared_distance(q_.data(), start_), count_of(found_)});
  found_.insert(found_.end(), q_.begin(), q_.end());
  inside_ += inside;
}

}  // namespace jw
