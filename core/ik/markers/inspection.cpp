#include "ik/markers/inspection.hpp"

#include "ik/markers/system.hpp"

namespace jw {
namespace {

using Index = std::size_t;

// Loads frames begin .. end - 1 and their poses, four at a time, and calls visit(q, frame_of).
template <class F>
void for_packs(MarkerSystem<Pack>& system, const MarkerTrial& trial, const double* q, Index nq, Index begin, Index end,
               F&& visit) {
  std::vector<Pack> poses(nq);
  for (Index t = begin; t < end; t += kLanes) {
    if (t % 64 < kLanes) checkpoint();
    const auto frame_of = [&](int l) { return std::min(t + l, end - 1); };
    system.load(trial, frame_of);
    for (Index i = 0; i < nq; ++i) poses[i] = gather<Pack>([&](int l) { return q[frame_of(l) * nq + i]; });
    visit(poses.data(), frame_of);
  }
}

}  // namespace

void measure(const MarkerProblem& problem, const MarkerTrial& trial, const double* q, double* distance,
             double* kept_weight, const Workers& workers) {
  constexpr Index kPiece = 4096;
  const int markers = count_of(problem.markers);
  workers.run((trial.frames + kPiece - 1) / kPiece, [&](Index piece) {
    MarkerSystem<Pack> system(problem);
    const Index begin = piece * kPiece, end = std::min(begin + kPiece, trial.frames);
    for_packs(system, trial, q, problem.tree.nq, begin, end, [&](const Pack* poses, auto frame_of) {
      system.evaluate(poses);
      for (int m = 0; m < markers; ++m) {
        const Pack own = system.distance(m), kept = system.kept_weight(m);
        for (int l = 0; l < kLanes; ++l) {
          distance[frame_of(l) * markers + m] = lane(own, l);
          if (kept_weight) kept_weight[frame_of(l) * markers + m] = lane(kept, l);
        }
      }
    });
  });
}

// With H = J^T J, e (H + e I)^-1 keeps the part of a vector that lies in the null space of J, and shrinks the
// rest.
void observe(const MarkerProblem& problem, const MarkerTrial& trial, const double* q, Observation* result) {
  constexpr double kNothing = 1e-11;  // m^2: a marker that moves 3 micrometres a radian.
  const int nv = problem.tree.nv;
  MarkerSystem<Pack> system(problem);
  system.rough = true, system.loss = Loss::kSquared;
  const std::vector<Vec3<Pack>> no_force(problem.closures.size(), Vec3<Pack>::zero());
  std::vector<Pack> probe(nv), influence(nv);
  for_packs(system, trial, q, problem.tree.nq, 0, trial.frames, [&](const Pack* poses, auto frame_of) {
    for (auto* weights : {&system.weight, &system.task_weight}) {
      for (Pack& weight : *weights) weight = select(weight > 0.0, 1.0, 0.0);
    }
    for (int j = 0; j < count_of(problem.tasks); ++j) {
      if (problem.tasks[j].slack > 0) system.task_weight[j] = 0.0;  // A soft limit observes nothing.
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

void expand(const MarkerProblem& problem, const MarkerTrial& trial, const double* q, const Expansion& out) {
  const Index nv = problem.tree.nv, loops = problem.closures.size();
  MarkerSystem<Pack> system(problem);
  std::vector<Vec3<Pack>> force(loops);
  for_packs(system, trial, q, problem.tree.nq, 0, trial.frames, [&](const Pack* poses, auto frame_of) {
    const Pack cost = system.evaluate(poses);
    for (Index c = 0; c < loops; ++c) {
      const auto read = [&](int i) {
        return gather<Pack>([&](int l) { return out.loop_force[(frame_of(l) * loops + c) * 3 + i]; });
      };
      force[c] = Vec3<Pack>{read(0), read(1), read(2)} + system.loops[c].gap * out.stiffness;
    }
    system.differentiate(force.data());
    system.find_hessian(out.exact ? 1.0 : 0.0);
    system.add_loops(system.hessian.data(), out.stiffness);
    for (int l = 0; l < kLanes; ++l) {
      const Index t = frame_of(l);
      out.cost[t] = lane(cost, l);
      for (Index n = 0; n < 3 * loops; ++n) out.gap[t * 3 * loops + n] = lane(system.loops[n / 3].gap[n % 3], l);
      std::fill_n(out.hessian + t * nv * nv, nv * nv, 0.0);
      for (int i = 0; i < problem.tree.nv; ++i) {
        out.gradient[t * nv + i] = lane(system.gradient()[i], l);
        double* const row = out.hessian + (t * nv + i) * nv;
        row[i] = lane(system.hessian[slot_of(i, i)], l);
        for (int j : problem.pattern.row(i)) row[j] = lane(system.hessian[slot_of(i, j)], l);
      }
    }
  });
}

}  // namespace jw
