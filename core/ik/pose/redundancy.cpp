#include "ik/pose/redundancy.hpp"

#include "base/interrupt.hpp"

namespace jw {
namespace {

using Direction = Vec3<double>;

constexpr double kSameValue = 2e-5;    // rad
constexpr double kOutOfReach = 0.02;   // Of the arm's size, squared: no refinement brings the wrist there.
constexpr double kBeyondLimit = 0.05;  // rad: nor does it bring a joint back from there.

Direction unit_of(const Direction& v) noexcept { return v * (1 / sqrt(dot(v, v) + 1e-300)); }

Direction square_to(const Direction& v) noexcept {
  const double x = abs(v.x), y = abs(v.y), z = abs(v.z);
  return cross(v, x <= min(y, z) ? Direction{1, 0, 0} : y <= z ? Direction{0, 1, 0} : Direction{0, 0, 1});
}

// With its x along one vector, and its y towards another, or anywhere if they are parallel.
Mat3<double> frame_along(const Direction& along, const Direction& side) noexcept {
  const Direction x = unit_of(along + Direction{1e-140, 1e-140, 1e-140}), z = cross(x, side);
  const Direction y = unit_of(cross(dot(z, z) < 1e-24 ? square_to(x) : z, x));
  return {x, y, cross(x, y)};
}

// A straight arm has no side, so then it is the one to which the elbow would bend.
Mat3<double> arm_frame(const Direction& reach, const Direction& upper_arm, const Direction& hinge) noexcept {
  const Direction normal = cross(reach, upper_arm);
  return frame_along(reach, dot(normal, normal) < 1e-18 ? cross(hinge, reach) : upper_arm);
}

template <class T>
JW_INLINE Vec3<T> turned_about(const Direction& axis, const Angle<T>& angle, const Vec3<T>& v) noexcept {
  const Vec3<T> along = axis * dot(axis, v);
  return along + (v - along) * angle.cos + cross(axis, v) * angle.sin;
}

// The turn about an axis that brings `from` nearest `to`; none where either lies along it.
template <class T>
JW_INLINE Angle<T> turn_about(const Direction& axis, const Vec3<T>& from, const Vec3<T>& to) noexcept {
  const Vec3<T> a = cross(axis, from), b = cross(axis, to);
  Margins<T> unused;
  return turn_between(Vec3<T>{T(1.0), T(0.0), T(0.0)}, Vec3<T>{dot(a, b), dot(axis, cross(a, b)), T(0.0)}, unused);
}

// w . (v turned about an axis).
Wave<double> wave_about(const Direction& axis, const Direction& w, const Direction& v) noexcept {
  const double constant = dot(w, axis) * dot(v, axis);
  return {constant, dot(w, v) - constant, dot(w, cross(axis, v))};
}

// The angles about three axes in turn that make a rotation.
std::array<Pack, 3> three_turns(const Direction* axis, const Mat3<Pack>& R, double sign) noexcept {
  const Wave<double> wave = wave_about(axis[1], axis[0], axis[2]);
  const Direction probe = unit_of(square_to(axis[2]));
  const Vec3<Pack> last = R * axis[2];
  Margins<Pack> unused;
  const Angle<Pack> b = crossing<Pack>({wave.constant, wave.cos, wave.sin}, dot(axis[0], last), sign, unused);
  const Angle<Pack> a = turn_about(axis[0], turned_about(axis[1], b, spread<Pack>(axis[2])), last);
  const Vec3<Pack> rest = turned_about(axis[1], -b, turned_about(axis[0], -a, R * probe));
  return {a.radians(), b.radians(), turn_about(axis[2], spread<Pack>(probe), rest).radians()};
}

}  // namespace

RedundantSearch::Skeleton RedundantSearch::skeleton_at(const PoseProblem& problem, const double* q) {
  const Tree& tree = problem.tree;
  const Frame& frame = problem.tasks[0].frame;
  if (tree_ != tree.identity) tree_ = 0, state_.resize(tree), tree_ = tree.identity;
  jacobian_.resize(6 * tree.nv);
  frame_jacobian(tree, state_, q, frame, Reference::kSpatial, jacobian_.data());
  Skeleton arm;
  std::array<Direction, 7> point;
  for (int i = 0; i < 7; ++i) {
    const auto part = [&](int row) { return jacobian_[row * tree.nv + problem.unknowns[i].v]; };
    arm.axis[i] = {part(3), part(4), part(5)}, point[i] = cross(arm.axis[i], Direction{part(0), part(1), part(2)});
  }
  // Nearest to three lines, each given by its point nearest the origin: sum (I - d d^T) x = sum p.
  const auto meeting = [&](int first) {
    Mat3<double> A{{3, 0, 0}, {0, 3, 0}, {0, 0, 3}};
    Direction b = Direction::zero();
    for (int i = first; i < first + 3; ++i) {
      const Direction& d = arm.axis[i];
      A += Mat3<double>{d * -d.x, d * -d.y, d * -d.z}, b += point[i];
    }
    return Mat3<double>{cross(A.y, A.z), cross(A.z, A.x), cross(A.x, A.y)} * b * (1 / dot(A.x, cross(A.y, A.z)));
  };
  arm.shoulder = meeting(0), arm.wrist = meeting(4), arm.tool = state_.pose[frame.axis] * frame.placement;
  arm.elbow = point[3] + arm.axis[3] * dot(arm.axis[3], arm.shoulder);
  return arm;
}

double RedundantSearch::value_at(const Redundancy& redundancy, const double* q) {
  if (redundancy.rest) return q[redundancy.held];
  const Skeleton arm = skeleton_at(redundancy.whole.problem, q);
  const Direction reach = arm.wrist - arm.shoulder, side = arm_frame(reach, arm.elbow - arm.shoulder, arm.axis[3]).y;
  const Mat3<double> reference = frame_along(reach, arm.axis[0]);
  return angle_of(dot(side, reference.z), dot(side, reference.y));
}

// Eight seeds for each value, with one value a lane. Angles are measured from the start.
void RedundantSearch::add_swivels(const PoseProblem& problem, const Pose<double>& target, const double* start,
                                  bool wants_outside) {
  const Skeleton arm = skeleton_at(problem, start);
  const Pose<double> motion = target * inverse(arm.tool);
  const Direction goal = motion * arm.wrist - arm.shoulder, &hinge = arm.axis[3];
  const Direction upper_arm = arm.elbow - arm.shoulder, forearm = arm.wrist - arm.elbow;
  const Mat3<double> reference = frame_along(goal, arm.axis[0]);
  const double product = (dot(goal, goal) - dot(upper_arm, upper_arm) - dot(forearm, forearm)) / 2;
  for (int first = 0; first < count_of(values_); first += kLanes) {
    const int count = std::min(kLanes, count_of(values_) - first);
    const auto [sin, cos] = sincos(gather<Pack>([&](int l) { return values_[first + std::min(l, count - 1)]; }));
    const Mat3<Pack> swung{spread<Pack>(reference.x), reference.y * cos + reference.z * sin,
                           reference.z * cos - reference.y * sin};
    for (const double elbow : {1.0, -1.0}) {
      Margins<double> margins;
      const Angle<double> bend = crossing(wave_about(hinge, upper_arm, forearm), product, elbow, margins);
      if (margins.slack < -kOutOfReach * problem.length * problem.length) return;
      const auto bent = [&](const Direction& v) { return turned_about(hinge, bend, v); };
      const Mat3<Pack> shoulder = swung * transposed(arm_frame(upper_arm + bent(forearm), upper_arm, hinge));
      const Mat3<Pack> hand =
          transposed(shoulder * Mat3<double>{bent({1, 0, 0}), bent({0, 1, 0}), bent({0, 0, 1})}) * motion.R;
      const std::array<Pack, 3> wrists[] = {three_turns(&arm.axis[4], hand, 1), three_turns(&arm.axis[4], hand, -1)};
      for (const double sign : {1.0, -1.0}) {
        const auto [a, b, c] = three_turns(&arm.axis[0], shoulder, sign);
        for (const auto& [d, e, f] : wrists) {
          const Pack angles[] = {a, b, c, bend.radians(), d, e, f};
          Mask is_wanted(true);
          for (int i = 0; i < 7 && !wants_outside; ++i) {
            const PoseProblem::Unknown& unknown = problem.unknowns[i];
            if (unknown.spins()) continue;
            const Pack off =
                angles[i] + (start[problem.tree.position[unknown.v]] - (unknown.lower + unknown.upper) / 2);
            is_wanted = is_wanted && abs(off - 2 * kPi * nearest_integer(off * (0.5 / kPi))) <
                                         Pack((unknown.upper - unknown.lower) / 2 + kBeyondLimit);
          }
          for (int l = 0; l < count; ++l) {
            if (!lane(is_wanted, l)) continue;
            const auto seed = seeds_.insert(seeds_.end(), start, start + problem.tree.nq);
            for (int i = 0; i < 7; ++i) seed[problem.tree.position[problem.unknowns[i].v]] += lane(angles[i], l);
          }
        }
      }
    }
  }
}

const BranchSearch& RedundantSearch::find(const Redundancy& arm, const Pose<double>& target, const double* start,
                                          std::span<const double> values, bool wants_outside) {
  const PoseProblem& problem = arm.whole.problem;
  const int nq = problem.tree.nq;
  const auto add_value = [&](double value) {
    const auto is_same = [&](double other) {
      return abs(other - value - 2 * kPi * nearest_integer((other - value) * (0.5 / kPi))) < kSameValue;
    };
    if (std::ranges::none_of(values_, is_same)) values_.push_back(value);
  };
  values_.clear(), seeds_.clear(), q_.resize(2 * nq);
  if (values.empty()) {
    double errors[2];
    std::int32_t counts[2];
    std::uint8_t stop;
    bool moved;
    nearest_.solve(arm.exact, {&target, start, 0}, 0, 1,
                   {q_.data(), q_.data() + nq, errors, errors + 1, counts, counts + 1, &stop, &moved});
    seeds_.assign(q_.begin(), q_.begin() + nq);
    add_value(value_at(arm, q_.data())), add_value(value_at(arm, start)), values = arm.grid;
  }
  for (const double value : values) add_value(value);
  if (!arm.rest) add_swivels(problem, target, start, wants_outside);
  found_.gather(arm.whole, target, start, seeds_.data(), count_of(seeds_) / nq);
  for (std::size_t n = 0; arm.rest && n < values_.size(); ++n) {
    if (n % 64 == 63) checkpoint();
    std::copy_n(start, nq, q_.begin()), q_[arm.held] = values_[n];
    part_.find(*arm.rest, target, q_.data(), wants_outside);
    for (const BranchSearch::Branch& branch : part_.branches()) found_.adopt(part_.q(branch));
  }
  if (arm.rest) found_.sort();
  return found_;
}

}  // namespace jw
