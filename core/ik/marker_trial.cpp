#include "ik/marker_trial.hpp"

#include <array>

#include "ik/marker_search.hpp"

namespace jw {
namespace {

using Index = std::size_t;

constexpr Index kBlockFrames = 1024;  // At most; a block is the four stretches that one thread follows together.
constexpr double kSamePose = 1e-4;    // rad or m
constexpr double kJump = 0.5;         // rad or m between frames
constexpr double kNearLock = 0.05;    // Sine of the angle to gimbal lock within which the outer angles are noise.

class BlockFitter {
 public:
  // Touches the frames from `begin` to before `end`, and no others.
  BlockFitter(const MarkerProblem& problem, const MarkerTrial& trial, const MarkerFit& fit, Index begin, Index end)
      : problem_(problem),
        trial_(trial),
        fit_(fit),
        nq_(problem.tree.nq),
        begin_(begin),
        end_(end),
        lanes_(problem),
        single_(problem),
        search_(problem, lanes_),
        pose_(nq_) {}

  void fit() {
    std::array<Index, kLanes + 1> seams;
    for (int l = 0; l <= kLanes; ++l) seams[l] = begin_ + ((end_ - begin_) * l + kLanes - 1) / kLanes;
    Index anchor = begin_;
    for (Index t = begin_, most = 0; t < end_ && most < problem_.markers.size(); ++t) {
      if (const Index count = count_seen(t); count > most) most = count, anchor = t;
    }
    single_.q = problem_.start;
    search_.search(trial_, anchor, single_.q);
    descend(anchor);
    follow(seams, anchor);
    for (int l = 1; l < kLanes; ++l) {
      if (seams[l] < seams[l + 1]) join(seams[l]);
    }
    for (Index t = begin_; t < end_; ++t) {
      if (t != anchor && is_doubtful(t)) search_again(t);
    }
    // A slow slide into a poor minimum shows no jump.
    const Index worst = std::max_element(fit_.cost + begin_, fit_.cost + end_) - fit_.cost;
    if (fit_.cost[worst] > 4 * fit_.cost[anchor]) search_again(worst);
  }

  // Makes frames t - 1 and t, which were solved apart, agree: the better side is carried into the other.
  void join(Index t) {
    carry(t - 1, +1);
    carry(t, -1);
  }

 private:
  std::span<double> row(Index t) const { return {fit_.q + t * nq_, nq_}; }

  Index count_seen(Index t) const {
    return std::ranges::count_if(problem_.markers,
                                 [&](const auto& m) { return !std::isnan(*trial_.position(t, m.column)); });
  }

  void descend(Index t) {
    single_.system.load(trial_, [&](int) { return t; });
    single_.descend({});
  }

  template <class T>
  void store(const MarkerSolver<T>& solver, int l, Index t) {
    for (Index i = 0; i < nq_; ++i) row(t)[i] = lane(solver.q[i], l);
    fit_.cost[t] = lane(solver.cost, l);
    fit_.iterations[t] = static_cast<std::int32_t>(lane(solver.iterations, l));
    fit_.status[t] = lane(solver.converged, l)                   ? FitStatus::kConverged
                     : lane(solver.loop_gap, l) > solver.kClosed ? FitStatus::kLoopOpen
                                                                 : FitStatus::kNotConverged;
  }

  // Every stretch starts from the anchor's pose, moved to where the subject then is. The first is the
  // longest.
  void follow(const std::array<Index, kLanes + 1>& seams, Index anchor) {
    const auto load = [&](Index n) {
      lanes_.system.load(trial_, [&](int l) { return std::min(seams[l] + n, seams[l + 1] - 1); });
    };
    std::vector<Pack> previous(nq_, 0.0);
    load(0);
    std::ranges::copy(single_.q, lanes_.q.begin());
    search_.approach();
    const Mask at_anchor = gather<Pack>([&](int l) { return seams[l] == anchor ? 1.0 : 0.0; }) > 0.0;
    for (Index i = 0; i < nq_; ++i) lanes_.q[i] = select(at_anchor, single_.q[i], lanes_.q[i]);
    for (Index n = 0; n < seams[1] - seams[0]; ++n) {
      load(n);
      // Start from most of the last frame's change; all of it would double the noise.
      for (Index i = 0; i < nq_; ++i) {
        const Pack change = lanes_.q[i] - previous[i];
        previous[i] = lanes_.q[i];
        if (n > 1) lanes_.q[i] += select(abs(change) < 0.3, 0.9 * change, 0.0);
      }
      lanes_.descend({});
      for (int l = 0; l < kLanes; ++l) {
        if (seams[l] + n < seams[l + 1]) store(lanes_, l, seams[l] + n);
      }
    }
  }

  // The largest change of a coordinate between two poses, however their angles are written.
  double separation(std::span<const double> a, std::span<const double> b) {
    const auto largest_change = [&] {
      double largest = 0;
      for (Index i = 0; i < nq_; ++i) largest = max(largest, std::abs(pose_[i] - b[i]));
      return largest;
    };
    std::ranges::copy(a, pose_.begin());
    if (largest_change() > kJump) problem_.choose_equivalent(pose_, b);
    return largest_change();
  }

  // Whether `cost` is enough below `other` to justify a jump. Where markers are missing, a limb often has a
  // mirror pose that fits as well but for noise.
  bool is_better(double cost, double other, Index t) const {
    return cost < other * (count_seen(t) < problem_.markers.size() ? 0.75 : 1 - 1e-6) - 1e-15;
  }

  bool mends(Index t) const {
    const bool failed = fit_.status[t] != FitStatus::kConverged;
    return is_better(single_.cost, fit_.cost[t], t) ||
           (failed && single_.converged && !is_better(fit_.cost[t], single_.cost, t));
  }

  // Follows the motion on from frame `from` until it meets the stored poses, or does worse. Forwards, it wins
  // ties.
  void carry(Index from, int direction) {
    for (Index t = from + direction; t >= begin_ && t < end_; t += direction) {
      std::ranges::copy(row(t - direction), single_.q.begin());
      descend(t);
      const bool same = separation(single_.q, row(t)) < kSamePose;
      const bool ties = direction > 0 && !same && single_.converged && !is_better(fit_.cost[t], single_.cost, t);
      if (!ties && !mends(t)) return;
      store(single_, 0, t);
    }
  }

  bool is_doubtful(Index t) {
    if (fit_.status[t] != FitStatus::kConverged || t == begin_) return true;
    const double rms = std::sqrt(2 * fit_.cost[t]), before = std::sqrt(2 * fit_.cost[t - 1]);
    return std::abs(rms - before) > 0.3 * max(rms, before) + 1e-4 || separation(row(t), row(t - 1)) > kJump;
  }

  void search_again(Index t) {
    if (fit_.cost[t] < 1e-16 && fit_.status[t] == FitStatus::kConverged) return;  // Nothing can be better.
    std::ranges::copy(row(t), single_.q.begin());
    search_.search(trial_, t, single_.q);
    descend(t);
    if (!mends(t)) return;
    store(single_, 0, t);
    carry(t, +1);
    carry(t, -1);
  }

  const MarkerProblem& problem_;
  const MarkerTrial& trial_;
  const MarkerFit& fit_;
  const Index nq_, begin_, end_;
  MarkerSolver<Pack> lanes_;
  MarkerSolver<double> single_;
  MarkerSearch search_;
  std::vector<double> pose_;
};

// Writes each frame's angles as near as they can be to the frame before, and the first frame's to the
// default.
void make_continuous(const MarkerProblem& problem, Index frames, double* q) {
  const Tree& tree = problem.tree;
  std::vector<double> reference = problem.start, next(tree.nq);
  for (Index t = 0; t < frames; ++t, q += tree.nq) {
    const std::span<double> pose(q, tree.nq);
    problem.choose_equivalent(pose, reference);
    for (const auto& joint : tree.quaternion_joints) {
      const int at = joint.q + (joint.is_free ? 3 : 0);
      const auto own = Quaternion<double>::load(q + at), before = Quaternion<double>::load(&reference[at]);
      if (dot(own.v, before.v) + own.w * before.w < 0) Quaternion<double>{-own.v, -own.w}.store(q + at);
    }
    std::ranges::copy(pose, next.begin());
    for (const auto& gimbal : problem.gimbals) {
      if (std::abs(sincos(q[tree.position[gimbal.middle]] - gimbal.lock).sin) > kNearLock) continue;
      for (int i : {gimbal.first, gimbal.last}) next[tree.position[i]] = reference[tree.position[i]];
    }
    reference.swap(next);
  }
}

// Loads frames begin .. end - 1 and their poses, four at a time, and calls visit(q, frame_of).
template <class F>
void for_packs(MarkerSystem<Pack>& system, const MarkerTrial& trial, const double* q, Index nq, Index begin, Index end,
               F&& visit) {
  std::vector<Pack> poses(nq);
  for (Index t = begin; t < end; t += kLanes) {
    const auto frame_of = [&](int l) { return std::min(t + l, end - 1); };
    system.load(trial, frame_of);
    for (Index i = 0; i < nq; ++i) poses[i] = gather<Pack>([&](int l) { return q[frame_of(l) * nq + i]; });
    visit(poses.data(), frame_of);
  }
}

}  // namespace

void fit_trial(const MarkerProblem& problem, const MarkerTrial& trial, const MarkerFit& fit, const Workers& workers) {
  const Index blocks = (trial.frames + kBlockFrames - 1) / kBlockFrames, markers = problem.markers.size();
  const auto edge = [&](Index block) { return trial.frames * block / blocks; };
  workers.run(blocks, [&](Index block) { BlockFitter(problem, trial, fit, edge(block), edge(block + 1)).fit(); });
  if (blocks > 1) {
    BlockFitter whole(problem, trial, fit, 0, trial.frames);
    for (Index block = 1; block < blocks; ++block) whole.join(edge(block)), workers.poll();
  }
  make_continuous(problem, trial.frames, fit.q);
  workers.run(blocks, [&](Index block) {
    MarkerSystem<Pack> system(problem);
    for_packs(system, trial, fit.q, problem.tree.nq, edge(block), edge(block + 1), [&](const Pack* q, auto frame_of) {
      system.measure(q, [&](int m, const Pack& distance) {
        for (int l = 0; l < kLanes; ++l) fit.distance[frame_of(l) * markers + m] = lane(distance, l);
      });
    });
  });
}

// With H = J^T J, e (H + e I)^-1 keeps the part of a vector that lies in the null space of J, and shrinks the
// rest.
void observe(const MarkerProblem& problem, const MarkerTrial& trial, const double* q, Observation* result) {
  constexpr double kNothing = 1e-11;  // m^2: a marker that moves 3 micrometres a radian.
  const int nv = problem.tree.nv;
  MarkerSystem<Pack> system(problem);
  const std::vector<Vec3<Pack>> no_force(problem.closures.size(), Vec3<Pack>::zero());
  std::vector<Pack> probe(nv), influence(nv);
  for_packs(system, trial, q, problem.tree.nq, 0, trial.frames, [&](const Pack* poses, auto frame_of) {
    for (auto* weights : {&system.weight, &system.task_weight}) {
      for (Pack& weight : *weights) weight = select(weight > 0.0, 1.0, 0.0);
    }
    system.evaluate(poses);
    system.differentiate(no_force.data());
    system.find_hessian(0.0);
    system.add_loops(system.hessian.data(), 1.0);
    for (int i = 0; i < nv; ++i) {
      Pack& diagonal = system.hessian[slot_of(i, i)];
      influence[i] = select(system.upper[i] <= system.lower[i], kPinned, diagonal);
      diagonal = influence[i] + kNothing;
      probe[i] = 1.5 + std::sin(1.0 + i * i);  // Any vector that is not square to the null space.
    }
    problem.pattern.factor(system.hessian.data());
    for (int pass = 0; pass < 3; ++pass) {
      for (Pack& entry : probe) entry *= kNothing;
      problem.pattern.solve(system.hessian.data(), probe.data());
    }
    for (int l = 0; l < kLanes; ++l) {
      for (int i = 0; i < nv; ++i) {
        result[frame_of(l) * nv + i] = lane(influence[i], l) < kNothing     ? Observation::kUnobserved
                                       : std::abs(lane(probe[i], l)) < 1e-4 ? Observation::kDetermined
                                                                            : Observation::kAmbiguous;
      }
    }
  });
}

}  // namespace jw
