#include "ik/pose/problem.hpp"

#include <atomic>
#include <numeric>

#include "kinematics/configuration.hpp"

namespace jw {
namespace {

constexpr double kTurn = 2 * kPi;
constexpr double kRounding = 2e-8;  // A solution this far past a limit is taken to lie on it.

// The turn of x nearest `near` among those within the limits; if there is none, the one nearest the limits.
double legal_turn(double x, double near, double lower, double upper) noexcept {
  if (abs(x - near) < kPi && lower <= x && x <= upper) return x;
  constexpr double kPerTurn = 1 / kTurn;
  const double fewest = std::ceil((lower - kRounding - x) * kPerTurn);
  const double most = std::floor((upper + kRounding - x) * kPerTurn);
  const double legal = min(max(nearest_integer((near - x) * kPerTurn), fewest), most);
  return x + kTurn * select(fewest <= most, legal, nearest_integer(((lower + upper) / 2 - x) * kPerTurn));
}

// A quaternion and its negative are one rotation.
void match_signs(const Tree& tree, double* q, const double* start) noexcept {
  for (const auto& joint : tree.quaternion_joints) {
    const int at = joint.q + (joint.is_free ? 3 : 0);
    if (std::inner_product(q + at, q + at + 4, start + at, 0.0) >= 0) continue;
    for (int i = at; i < at + 4; ++i) q[i] = -q[i];
  }
}

// SplitMix64's output for a counter, as a number from 0 to 1.
double uniform(std::uint64_t counter) noexcept {
  std::uint64_t z = counter * 0x9e3779b97f4a7c15;
  z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
  z = (z ^ z >> 27) * 0x94d049bb133111eb;
  return static_cast<double>((z ^ z >> 31) >> 11) * 0x1p-53;
}

}  // namespace

PoseProblem::PoseProblem(const Tree& tree_, std::vector<Task> tasks_, std::vector<Unknown> unknowns_,
                         std::vector<double> lower_, std::vector<double> upper_, double length_)
    : tree(tree_),
      tasks(std::move(tasks_)),
      unknowns(std::move(unknowns_)),
      lower(std::move(lower_)),
      upper(std::move(upper_)),
      length(length_),
      column(tree.nv, -1),
      travels(unknowns.size()) {
  static std::atomic<std::uint64_t> problems_built = 0;
  identity = ++problems_built;
  require(count_of(lower) == tree.nq && count_of(upper) == tree.nq, "the limits do not match q");
  require(length > 0, "the mechanism's size must be positive");
  for (int j = 0; j < count_of(unknowns); ++j) {
    require_index(unknowns[j].v, tree.nv, "coordinate");
    require(!unknowns[j].periodic || tree.position[unknowns[j].v] >= 0, "a quaternion has no turns");
    column[unknowns[j].v] = j;
    travels[j] = unknowns[j].upper - unknowns[j].lower > kFar * length;
  }
  for (const Tree::Term& term : tree.terms) {
    if (const int j = column[term.coordinate]; j >= 0) travels[j] &= tree.axes[term.axis].component < 3;
  }
  std::vector<char> carries(tree.axes.size());
  for (int t = 0; t < count_of(tasks); ++t) {
    require(tasks[t].closes_loop || targets++ == t, "tasks with targets must come first");
    rows += tasks[t].rows();
    for (const Frame& frame : {tasks[t].frame, tasks[t].partner}) {
      for (int k = frame.axis; k > 0; k = tree.axes[k].parent) carries[k] = 1;
    }
  }
  for (int k = 1; k < count_of(carries); ++k) {
    if (carries[k]) axes.push_back(k);
  }
  std::vector<int> uses(tree.nv);
  is_plain_arm = tasks.size() == 1 && targets == 1 && rows == 6 && std::ranges::all_of(axes, [&](int k) {
                   const Axis& axis = tree.axes[k];
                   return axis.motion == Motion::kTurn && axis.node < tree.nv && uses[axis.node]++ == 0;
                 });
  is_plain_arm = is_plain_arm && !axes.empty() && axes.back() == tasks[0].frame.axis &&
                 tasks[0].partner.axis == axes.back() &&
                 std::ranges::all_of(unknowns, [&](const Unknown& unknown) { return uses[unknown.v] == 1; });
}

bool PoseProblem::move_inside(double* q) const noexcept {
  bool moved = false;
  for (int i = 0; i < tree.nq; ++i) moved |= q[i] < lower[i] || q[i] > upper[i];
  if (!moved) return false;
  for (const Unknown& unknown : unknowns) {
    if (!unknown.periodic) continue;
    // An angle that is only just outside is a joint at its stop, not one on another turn.
    double& x = q[tree.position[unknown.v]];
    if (x < unknown.lower - 1 || x > unknown.upper + 1) x = legal_turn(x, x, unknown.lower, unknown.upper);
  }
  for (int i = 0; i < tree.nq; ++i) q[i] = std::clamp(q[i], lower[i], upper[i]);
  return true;
}

void PoseProblem::unwind(double* q, const double* start) const noexcept {
  match_signs(tree, q, start);
  for (const Unknown& unknown : unknowns) {
    const int at = tree.position[unknown.v];
    if (unknown.periodic) q[at] = legal_turn(q[at], start[at], -kInfinity, kInfinity);
  }
}

bool PoseProblem::choose_turns(double* q, const double* start) const noexcept {
  match_signs(tree, q, start);
  bool inside = true;
  for (const Unknown& unknown : unknowns) {
    const int at = tree.position[unknown.v];
    if (at < 0) continue;
    if (unknown.periodic) q[at] = legal_turn(q[at], start[at], unknown.lower, unknown.upper);
    const double clamped = min(max(q[at], unknown.lower), unknown.upper);
    const bool is_legal = abs(clamped - q[at]) <= 2 * kRounding;
    q[at] = select(is_legal, clamped, q[at]), inside &= is_legal;
  }
  return inside;
}

void PoseProblem::draw(const double* start, std::uint64_t seed, int index, double* q, double* scratch) const noexcept {
  std::uint64_t counter = (seed << 40) + static_cast<std::uint64_t>(index) * unknowns.size();
  std::fill_n(scratch, tree.nv, 0.0);
  for (const Unknown& unknown : unknowns) {
    const int at = tree.position[unknown.v];
    const bool bounded = at >= 0 && !unknown.spins();
    const double low = bounded ? max(unknown.lower - start[at], -unknown.spread) : -unknown.spread;
    const double high = bounded ? min(unknown.upper - start[at], unknown.spread) : unknown.spread;
    scratch[unknown.v] = low + (high - low) * uniform(++counter);
  }
  integrate(tree, start, scratch, q);
}

double PoseProblem::squared_distance(const double* a, const double* b) const noexcept {
  double sum = 0;
  for (int i = 0; i < tree.nq; ++i) sum += (a[i] - b[i]) * (a[i] - b[i]);
  return sum;
}

}  // namespace jw
