#include "ik/branch_search.hpp"

#include <tuple>

namespace jw {
namespace {

constexpr double kRefined = 1e-12;  // m and rad: where refinement stops.
constexpr double kAccepted = 5e-7;  // Leaves room, within 1e-6, for moving a joint onto its limit.
constexpr double kSame = 2e-5;      // Rad. Refinement fixes a double root only to the root of its tolerance.
constexpr int kQuietSamples = 96;   // Sampling ends after so many starts that find nothing new.

}  // namespace

bool BranchSearch::find(const BranchMethod& method, const Pose<double>& target, const double* start) {
  begin(method, target, start);
  bool complete = false, continuum = false;
  if (method.has_axes()) {
    const Loop loop = make_loop();
    if (method.triple != AxisTriple::kNone) {
      const auto verdict = solve_closed_form(loop.reordered(method.triple_order), method.triple, method.defect, seeds_);
      refine_seeds();
      continuum = verdict.continuum, complete = !continuum && !verdict.doubtful;
    }
    if (!complete && !continuum && !method.orders.empty()) complete = eliminate(loop);
  }
  // A continuum would fill the list with samples that are no branches.
  if (!complete) sample(method.samples, continuum || (!method.orders.empty() && !branches_.empty()));
  sort();
  return complete;
}

void BranchSearch::gather(const BranchMethod& method, const Pose<double>& target, const double* start,
                          const double* seeds, int count) {
  begin(method, target, start);
  const int nq = count_of(q_);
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
  method_ = &method, target_ = target, start_ = start, inside_ = 0;
  const Tree& tree = method.problem.tree;
  if (tree_ != tree.identity) tree_ = 0, state_.resize(tree), tree_ = tree.identity;
  q_.resize(tree.nq), scratch_.resize(6 * tree.nv);
  seeds_.clear(), found_.clear(), branches_.clear();
}

void BranchSearch::sort() {
  std::ranges::sort(branches_, {}, [](const Branch& b) { return std::tuple(b.outside, b.distance2, b.at); });
}

// The loop's angles are measured from the start, so that a free one, left at 0, keeps the start's value.
Loop BranchSearch::make_loop() {
  const PoseProblem& problem = method_->problem;
  const Tree& tree = problem.tree;
  const Frame& frame = problem.tasks[0].frame;
  frame_jacobian(tree, state_, start_, frame, Reference::kSpatial, scratch_.data());
  const Pose<double> X_WF = state_.pose[frame.axis] * frame.placement;
  std::array<Pose<double>, 7> axis;  // Each has its z on a joint's axis; the last is the first, moved with the target.
  Vec3<double> origin = X_WF.p;
  for (int i = 5; i >= 0; --i) {
    const auto part = [&](int row) { return scratch_[row * tree.nv + problem.unknowns[i].v]; };
    const Vec3<double> z{part(3), part(4), part(5)};
    origin = cross(z, Vec3<double>{part(0), part(1), part(2)}) + z * dot(z, origin);
    const double sign = z.z < 0 ? -1 : 1, k = 1 / (1 + abs(z.z));
    const Vec3<double> x{1 - k * z.x * z.x, -k * z.x * z.y, -sign * z.x};
    axis[i] = {{x, cross(z, x), z}, origin};
  }
  axis[6] = X_WF * inverse(target_) * axis[0];
  Loop loop{{}, {0, 1, 2, 3, 4, 5}, 1};
  for (int i = 0; i < 6; ++i) {
    loop.link[i] = inverse(axis[i]) * axis[i + 1];
    loop.link[i].p = loop.link[i].p * (1 / problem.length);
  }
  return loop;
}

// The list is complete once it has as many solutions as some order's polynomial has real roots.
bool BranchSearch::eliminate(Loop loop) {
  const auto accounts_for_roots = [&](const Loop& of) {
    return std::ranges::any_of(method_->orders, [&](int order) {
      const int real = solve_by_elimination(of.reordered(order), seeds_);
      refine_seeds();
      return real == count_of(branches_);
    });
  };
  if (accounts_for_roots(loop)) return true;
  // A special target, as with the tool along the first axis, can make roots coincide or the matrix singular. Its
  // regular solutions survive a small move, and a pair that is about to vanish survives it in one of two directions.
  const Pose<double> closing = loop.link[5];
  bool complete = true;
  for (const double size : {2e-3, -2e-3}) {
    const Pose<double> nudge{to_matrix(exp_rotation(Vec3<double>{0.71, -0.53, 0.37} * size)),
                             Vec3<double>{0.23, 0.41, -0.31} * size};
    loop.link[5] = closing * nudge;
    complete &= accounts_for_roots(loop);
  }
  return complete;
}

void BranchSearch::refine_seeds() {
  const PoseProblem& problem = method_->problem;
  descend(false, [&](int n) {
    if (n >= count_of(seeds_)) return false;
    std::copy_n(start_, q_.size(), q_.begin());
    for (int i = 0; i < 6; ++i) q_[problem.tree.position[problem.unknowns[i].v]] += seeds_[n][i];
    return true;
  });
  seeds_.clear();
}

// Descends from the start itself, and then from random ones.
void BranchSearch::sample(int most, bool until_one_is_inside) {
  std::size_t known = 0;
  int last_news = 0;
  descend(true, [&](int n) {
    if (n == 0) return std::copy_n(start_, q_.size(), q_.begin()), true;
    if (known != branches_.size()) known = branches_.size(), last_news = n;
    if (n >= most || n > last_news + kQuietSamples || (until_one_is_inside && inside_ > 0)) return false;
    method_->problem.draw(start_, 0, n, q_.data(), scratch_.data());
    return true;
  });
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
      descent_.load(l, &target_, q_.data(), Descent::kPatience);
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
  descent_.read(lane, q_.data());
  const bool inside = problem.choose_turns(q_.data(), start_);
  for (const Branch& known : branches_) {
    const auto agrees = [&](const PoseProblem::Unknown& unknown) {
      const int at = problem.tree.position[unknown.v];
      if (at < 0) return problem.squared_distance(q(known), q_.data()) < kSame * kSame;
      const double apart = q(known)[at] - q_[at];
      return abs(unknown.periodic ? apart - 2 * kPi * nearest_integer(apart / (2 * kPi)) : apart) < kSame;
    };
    if (known.outside != inside && std::ranges::all_of(problem.unknowns, agrees)) return;
  }
  branches_.push_back({!inside, problem.squared_distance(q_.data(), start_), count_of(found_)});
  found_.insert(found_.end(), q_.begin(), q_.end());
  inside_ += inside;
}

}  // namespace jw
