#include "ik/markers/trial.hpp"

#include <array>

#include "ik/markers/search.hpp"
#include "ik/markers/tracking.hpp"

namespace jw {
namespace {

using Index = std::size_t;

constexpr Index kBlockFrames = 1024;  // At most; a block is the four stretches that one thread follows together.
constexpr double kSamePose = 1e-4;    // rad or m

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
      if (const Index count = count_seen(problem_, trial_, t); count > most) most = count, anchor = t;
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

  void descend(Index t) {
    checkpoint();
    single_.system.load(trial_, [&](int) { return t; });
    single_.descend({});
  }

  template <class T>
  void store(const MarkerSolver<T>& solver, int l, Index t) {
    for (Index i = 0; i < nq_; ++i) row(t)[i] = lane(solver.q[i], l);
    fit_.cost[t] = lane(solver.cost, l);
    fit_.iterations[t] = static_cast<std::int32_t>(lane(solver.iterations, l));
    fit_.status[t] = status_of(solver, l);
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
      checkpoint();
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

  bool is_better(double cost, double other, Index t) const {
    return justifies_jump(cost, other, count_seen(problem_, trial_, t) < problem_.markers.size());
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
      const bool same = separation(problem_, single_.q, row(t), pose_) < kSamePose;
      const bool ties = direction > 0 && !same && single_.converged && !is_better(fit_.cost[t], single_.cost, t);
      if (!ties && !mends(t)) return;
      store(single_, 0, t);
    }
  }

  bool is_doubtful(Index t) {
    if (fit_.status[t] != FitStatus::kConverged || t == begin_) return true;
    return jumps(fit_.cost[t], fit_.cost[t - 1], separation(problem_, row(t), row(t - 1), pose_));
  }

  void search_again(Index t) {
    if (fit_.cost[t] < kExactFit && fit_.status[t] == FitStatus::kConverged) return;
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

}  // namespace

void fit_trial(const MarkerProblem& problem, const MarkerTrial& trial, const MarkerFit& fit, const Workers& workers) {
  const Index blocks = (trial.frames + kBlockFrames - 1) / kBlockFrames;
  const auto edge = [&](Index block) { return trial.frames * block / blocks; };
  workers.run(blocks, [&](Index block) { BlockFitter(problem, trial, fit, edge(block), edge(block + 1)).fit(); });
  if (blocks > 1) {
    BlockFitter whole(problem, trial, fit, 0, trial.frames);
    for (Index block = 1; block < blocks; ++block) whole.join(edge(block));
  }
  Continuity continuity(problem);
  for (Index t = 0; t < trial.frames; ++t) continuity.follow({fit.q + t * problem.tree.nq, problem.start.size()});
}

}  // namespace jw
