// The error of each task and its Jacobian, for one configuration a lane.
#pragma once

#include "ik/pose/problem.hpp"

namespace jw {

class PoseSystem {
 public:
  std::vector<Pack> q;
  std::vector<Pose<Pack>> target;                         // By task.
  std::vector<Pack> error;                                // (rows,)
  std::vector<Pack> position_error2, orientation_error2;  // By task: m^2 and rad^2.

  // `form` is the frame of a whole pose's error. Rows of position are multiplied by `per_metre`.
  void reset(const PoseProblem& problem, Reference form, double per_metre) {
    problem_ = &problem, form_ = form, per_metre_ = per_metre;
    is_plain_ = problem.is_plain_arm && form == Reference::kWorldAligned;
    if (identity_ == problem.identity) return;
    identity_ = 0;
    state_.resize(problem.tree);
    q.assign(problem.tree.nq, 1.0);
    for (auto* poses : {&target, &pose_}) poses->assign(problem.tasks.size(), Pose<Pack>::identity());
    error.resize(problem.rows), jacobian_.resize(problem.rows * problem.unknowns.size());
    position_error2.resize(problem.tasks.size()), orientation_error2.resize(problem.tasks.size());
    identity_ = problem.identity;
  }

  // Returns the sum of the squared rows.
  Pack evaluate() noexcept {
    if (is_plain_) return evaluate_arm();
    const Tree& tree = problem_->tree;
    evaluate_graph(tree, state_, q.data());
    for (const int k : problem_->axes) place_axis(tree, state_, q.data(), k);
    Pack* row = error.data();
    for (int t = 0; t < count_of(problem_->tasks); ++t) {
      const PoseProblem::Task& task = problem_->tasks[t];
      const Pose<Pack>& X = pose_[t] = state_.pose[task.frame.axis] * task.frame.placement;
      if (task.closes_loop) target[t] = state_.pose[task.partner.axis] * task.partner.placement;
      Six<Pack> gap{task.has_position ? target[t].p - X.p : Vec3<Pack>::zero(), Vec3<Pack>::zero()};
      position_error2[t] = dot(gap.linear, gap.linear);
      if (task.orientation == Orientation::kAxis) {
        gap.angular = swing(transpose_times(task.basis, transpose_times(X.R, target[t].R * task.basis.z)));
      } else if (task.orientation == Orientation::kWhole) {
        const Mat3<Pack> turn = target[t].R * transposed(X.R);
        if (const Reference form = form_of(task); form == Reference::kWorldAligned) {
          gap.angular = log_rotation(to_quaternion(turn));
        } else {
          // log(target X^-1). The body twist log(X^-1 target) is the same screw, seen from the frame.
          gap = in_form(log_motion(to_quaternion(turn), target[t].p - turn * X.p), X, form);
        }
      }
      orientation_error2[t] = dot(gap.angular, gap.angular);
      std::fill_n(row, task.rows(), Pack(0.0));
      add_rows(task, gap, row, 1);
      row += task.rows();
    }
    Pack cost(0.0);
    for (const Pack& e : error) cost += e * e;
    return cost;
  }

  // Whether the errors are within a tolerance, m and rad, so small that a chord is its arc.
  Mask meets(double tolerance) noexcept {
    if (!is_plain_) return evaluate() <= Pack(tolerance * tolerance);
    const Pose<Pack> X = place_arm(), &Y = target[0];
    const Vec3<Pack> p = X.p - Y.p, x = X.R.x - Y.R.x, y = X.R.y - Y.R.y;
    return dot(p, p) + dot(x, x) + dot(y, y) <= Pack(tolerance * tolerance);
  }

  // After evaluate(): writes the `wanted` lanes of the Jacobian, (rows, unknowns).
  void differentiate(const Mask& wanted, Pack* jacobian) noexcept {
    if (is_plain_) return differentiate_arm(wanted, jacobian);
    const Tree& tree = problem_->tree;
    const int n = count_of(problem_->unknowns);
    state_.graph.find_gradients(tree.graph);
    std::ranges::fill(jacobian_, Pack(0.0));
    Pack* block = jacobian_.data();
    for (int t = 0; t < count_of(problem_->tasks); ++t) {
      const PoseProblem::Task& task = problem_->tasks[t];
      const auto add_chain = [&](int axis, const Pose<Pack>& X, double sign) {
        for_terms_above(tree, axis, [&](int index) {
          const Tree::Term& term = tree.terms[index];
          const int column = problem_->column[term.coordinate];
          if (column < 0) return;
          Six<Pack> S = state_.twist[term.axis] * (state_.graph.gradient[term.entry] * sign);
          S = in_form(S, X, form_of(task));
          if (task.orientation == Orientation::kAxis) {
            S.angular = transpose_times(task.basis, transpose_times(X.R, S.angular));
          }
          add_rows(task, S, block + column, n);
        });
      };
      add_chain(task.frame.axis, pose_[t], 1);
      if (task.closes_loop) add_chain(task.partner.axis, target[t], -1);
      block += task.rows() * n;
    }
    for (const Pack& entry : jacobian_) *jacobian = select(wanted, entry, *jacobian), ++jacobian;
  }

 private:
  // The pose of a plain arm can stay in registers from joint to joint.
  JW_INLINE Pose<Pack> place_arm() noexcept {
    const Tree& tree = problem_->tree;
    for (const int k : problem_->axes) state_.turn[k] = sincos(q[tree.position[tree.axes[k].node]]);
    Pose<Pack> X = Pose<Pack>::identity();
    for (const int k : problem_->axes) {
      const Pose<double>& placement = tree.axes[k].placement;
      const auto& [sin, cos] = state_.turn[k];
      const Vec3<Pack> x = X.R * placement.R.x, y = X.R * placement.R.y;
      X.p = state_.pose[k].p = X * placement.p;
      X.R.z = state_.pose[k].R.z = X.R * placement.R.z;
      X.R.x = x * cos + y * sin, X.R.y = y * cos - x * sin;
    }
    return X * problem_->tasks[0].frame.placement;
  }

  Pack evaluate_arm() noexcept {
    const Pose<Pack> X = place_arm();
    pose_[0].p = X.p;
    const Vec3<Pack> gap = target[0].p - X.p, turn = log_rotation(scaled_quaternion(target[0].R * transposed(X.R)));
    (gap * per_metre_).store(&error[0]), turn.store(&error[3]);
    position_error2[0] = dot(gap, gap), orientation_error2[0] = dot(turn, turn);
    return position_error2[0] * (per_metre_ * per_metre_) + orientation_error2[0];
  }

  void differentiate_arm(const Mask wanted, Pack* jacobian) noexcept {
    const int n = count_of(problem_->unknowns);
    const Vec3<Pack> tool = pose_[0].p;
    const double per_metre = per_metre_;
    for (const int k : problem_->axes) {
      const int column = problem_->column[problem_->tree.axes[k].node];
      if (column < 0) continue;
      const Vec3<Pack> z = state_.pose[k].R.z, v = cross(z, tool - state_.pose[k].p) * per_metre;
      Pack* entry = jacobian + column;
      for (const Pack& value : {v.x, v.y, v.z, z.x, z.y, z.z}) *entry = select(wanted, value, *entry), entry += n;
    }
  }

  Reference form_of(const PoseProblem::Task& task) const noexcept {
    return task.rows() == 6 && !task.closes_loop ? form_ : Reference::kWorldAligned;
  }

  // The shortest rotation that takes z to the unit vector d. If they are opposite it turns about y.
  static JW_INLINE Vec3<Pack> swing(const Vec3<Pack>& d) noexcept {
    const Pack x = d.x + kTinyAngle, sine = sqrt(x * x + d.y * d.y), scale = angle_of(sine, d.z) / sine;
    return {-d.y * scale, x * scale, Pack(0.0)};
  }

  JW_INLINE void add_rows(const PoseProblem::Task& task, const Six<Pack>& S, Pack* to, int stride) const noexcept {
    if (task.has_position) {
      for (int i = 0; i < 3; ++i, to += stride) *to += S.linear[i] * per_metre_;
    }
    if (task.orientation != Orientation::kFree) to[0] += S.angular.x, to[stride] += S.angular.y;
    if (task.orientation == Orientation::kWhole) to[2 * stride] += S.angular.z;
  }

  const PoseProblem* problem_ = nullptr;
  std::uint64_t identity_ = 0;
  Reference form_ = Reference::kWorldAligned;
  double per_metre_ = 1;
  bool is_plain_ = false;
  State<Pack> state_;
  std::vector<Pack> jacobian_;
  std::vector<Pose<Pack>> pose_;
};

}  // namespace jw
