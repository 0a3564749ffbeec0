#include "bindings/bindings.hpp"
#include "ik/retarget/follower.hpp"

namespace jw {
namespace {

using GoalRow = std::tuple<FollowProblem::Kind, PointRow, PointRow>;
using JointRow = std::tuple<double, double, double, double>;  // lower, upper, stride, ease

nb::object follow_person(const Tree& tree, const std::vector<GoalRow>& goals, const std::vector<JointRow>& joints,
                         const std::vector<std::tuple<PointRow, double>>& balls, const CollisionScene* scene,
                         const Numbers& clearances, const Numbers& start, const std::array<double, 5>& tuning,
                         nb::handle targets_in, nb::handle weights_in, nb::handle held_in, nb::handle guide_in) {
  FollowProblem problem{tree,      {},        {},        {},        scene,         clearances,
                        tuning[0], tuning[1], tuning[2], tuning[3], tuning[4] != 0};
  const auto point = [&](const PointRow& row) {
    return require_index(std::get<0>(row), tree.axes.size(), "axis"), to_point(row);
  };
  for (const auto& [kind, to, from] : goals) problem.goals.push_back({kind, point(to), point(from)});
  for (const auto& [lower, upper, stride, ease] : joints) problem.joints.push_back({lower, upper, stride, ease});
  for (const auto& [centre, radius] : balls) problem.balls.push_back({point(centre), radius});
  require(count_of(joints) == tree.nv && count_of(start) == tree.nq, "a pose has the wrong size");
  require(scene ? &scene->tree == &tree && clearances.size() == scene->pairs.size() : clearances.empty(),
          "the scene does not fit");
  const Array targets(targets_in, "targets"), weights(weights_in, "weights"), held(held_in, "held"),
      guide(guide_in, "guide");
  const npy_intp frames = targets.shape().empty() ? 0 : targets.shape()[0], count = count_of(goals);
  targets.require_shape({frames, count, 3}, "targets"), weights.require_shape({frames, count, 3}, "weights");
  held.require_shape({frames, count}, "held"), guide.require_shape({frames, tree.nq}, "guide");
  const Array q({}, {frames, tree.nq});
  {
    const nb::gil_scoped_release release;
    Follower follower(problem, start.data());
    for (npy_intp n = 0; n < frames; ++n, checkpoint()) {
      const FrameGoals frame{targets.data() + 3 * count * n, weights.data() + 3 * count * n, held.data() + count * n,
                             guide.data() + tree.nq * n};
      std::ranges::copy(follower.follow(frame), q.data() + n * tree.nq);
    }
  }
  return q.object();
}

}  // namespace

void bind_retarget(nb::module_& module) {
  nb::enum_<FollowProblem::Kind>(module, "GoalKind")
      .value("POINT", FollowProblem::Kind::kPoint)
      .value("DIRECTION", FollowProblem::Kind::kDirection)
      .value("MASS_CENTRE", FollowProblem::Kind::kMassCentre);
  module.def("follow_person", follow_person, kOther, kOther, kOther, kOther, nb::arg().none(), kOther, kOther, kOther,
             kArray, kArray, kArray, kArray);
}

}  // namespace jw
