#include <optional>

#include "bindings/bindings.hpp"
#include "bindings/pose_requests.hpp"
#include "ik/pose/redundancy.hpp"

namespace jw {
namespace {

// frame, has position, orientation, basis, and the partner's frame or -1
using PoseTaskRows = std::vector<std::tuple<int, bool, Orientation, std::array<double, 9>, int>>;
using UnknownRows = std::vector<std::tuple<int, double, double, bool, double>>;  // The fields of an Unknown.

void build_problem(PoseProblem* self, const Tree& tree, const PoseTaskRows& task_rows, const UnknownRows& unknown_rows,
                   const std::vector<double>& lower, const std::vector<double>& upper, double length) {
  std::vector<PoseProblem::Task> tasks;
  for (const auto& [frame, has_position, orientation, basis, partner] : task_rows) {
    tasks.push_back({frame_at(tree, frame), has_position, orientation, Mat3<double>::load(basis.data(), 3),
                     partner >= 0, frame_at(tree, partner >= 0 ? partner : frame)});
  }
  std::vector<PoseProblem::Unknown> unknowns;
  for (const auto& [v, low, high, periodic, spread] : unknown_rows)
    unknowns.push_back({v, low, high, periodic, spread});
  new (self) PoseProblem(tree, std::move(tasks), std::move(unknowns), lower, upper, length);
}

void build_method(BranchMethod* self, const PoseProblem& problem, AxisTriple triple, int triple_order, double defect,
                  const std::vector<int>& orders, int samples) {
  const BranchMethod method{problem, triple, triple_order, defect, orders, samples};
  require(problem.targets == 1, "branches are listed for one frame");
  require_index(triple_order, Loop::kOrders, "order");
  for (const int order : orders) require_index(order, Loop::kOrders, "order");
  const auto is_hinge = [](const PoseProblem::Unknown& unknown) { return unknown.periodic; };
  require(!method.has_axes() || (problem.unknowns.size() == 6 && std::ranges::all_of(problem.unknowns, is_hinge)),
          "this method needs six hinges");
  new (self) BranchMethod(method);
}

// A negative damping or step length adapts.
void build_solver(PoseSolver* self, const PoseProblem& problem, int form, double damping, double step,
                  int max_iterations, double position_tolerance, double orientation_tolerance, bool keeps_limits,
                  int restarts, std::uint64_t seed, const BranchMethod* branches) {
  require_index(form, 3, "reference");
  require(!branches || &branches->problem == &problem, "the branches are those of another problem");
  const DescentSettings settings{
      static_cast<Reference>(form), damping < 0,           damping,     step < 0, step < 0 ? 1 : step, max_iterations,
      position_tolerance,           orientation_tolerance, keeps_limits};
  new (self) PoseSolver{problem, settings, restarts, seed, branches};
}

// One number a target. For a single target it is a Python number, and no array is made.
template <class T, int kType>
class Each {
 public:
  explicit Each(Shape batch) : array_(batch.empty() ? Array() : Array(batch, {}, kType)) {}
  explicit Each(Array array) : array_(std::move(array)) {}
  T* data() noexcept { return array_.object() ? array_.data<T>() : &single_; }
  nb::object object() const { return array_.object() ? array_.object() : nb::cast(single_); }

 private:
  Array array_;
  T single_{};
};

nb::tuple solve(const PoseSolver& solver, nb::handle targets, nb::handle starts, bool stacked, bool traced) {
  const PoseProblem& problem = solver.problem;
  const Requests requests(problem, targets, starts, stacked);
  const Shape batch = requests.batch();
  require(!traced || batch.empty(), "history is kept for one target at a time");
  using Errors = Each<double, NPY_DOUBLE>;
  const auto errors = [&] { return stacked ? Errors(Array(batch, {problem.targets})) : Errors(batch); };
  const Array q(batch, {problem.tree.nq}), start(batch, {problem.tree.nq});
  Errors position = errors(), orientation = errors();
  Each<std::int32_t, NPY_INT32> iterations(batch), restarts(batch);
  Each<std::uint8_t, NPY_UINT8> stop(batch);
  Each<bool, NPY_BOOL> moved(batch);
  const PoseAnswers answers{q.data(),          start.data(),    position.data(), orientation.data(),
                            iterations.data(), restarts.data(), stop.data(),     moved.data()};
  std::vector<double> history;
  in_pieces(requests.count(), 256, [&](std::size_t first, std::size_t end, std::size_t) {
    Lease<PoseSearch>()->solve(solver, requests.view(), first, end, answers, traced ? &history : nullptr);
  });
  return nb::make_tuple(q.object(), stop.object(), position.object(), orientation.object(), iterations.object(),
                        restarts.object(), start.object(), moved.object(), traced ? nb::cast(history) : nb::none());
}

// Rows of differing counts, padded with NaN. lists[piece] holds the rows of its targets one after another.
Array padded(Shape batch, int nq, const std::int64_t* counts, std::size_t count,
             const std::vector<std::vector<double>>& lists) {
  const std::int64_t most = count ? *std::max_element(counts, counts + count) : 0;
  const Array result(batch, {static_cast<npy_intp>(most), nq});
  auto list = lists.begin();
  std::size_t at = 0;
  for (std::size_t n = 0; n < count; ++n) {
    const std::size_t size = counts[n] * nq;
    while (size > 0 && at == list->size()) ++list, at = 0;
    double* const to = result.data() + n * most * nq;
    std::fill(std::copy_n(list->data() + at, size, to), to + most * nq, kNaN);
    at += size;
  }
  return result;
}

// Unless the branches outside the limits are wanted, a copy of the targets takes their place, for asking later.
// find(n, target, start, complete) returns the search that holds those of target n.
template <class Find>
nb::tuple listing(const PoseProblem& problem, const Requests& requests, bool wants_outside, std::size_t piece_size,
                  Find&& find) {
  const int nq = problem.tree.nq;
  const Shape batch = requests.batch();
  const std::size_t count = requests.count();
  const Array start(batch, {nq});
  Each<std::int64_t, NPY_INT64> inside(batch);
  Each<bool, NPY_BOOL> complete(batch);
  std::vector<std::int64_t> outside(count);
  std::vector<std::vector<double>> within((count + piece_size - 1) / piece_size), beyond(within.size());
  in_pieces(count, piece_size, [&](std::size_t first, std::size_t end, std::size_t piece) {
    const PoseRequests view = requests.view();
    within[piece].reserve((end - first) * 8 * nq);
    for (std::size_t n = first; n < end; ++n) {
      if (n % 16 == 15) checkpoint();
      double* const q = start.data() + n * nq;
      std::copy_n(view.starts + n * view.start_stride, nq, q);
      problem.move_inside(q);
      const BranchSearch& search = find(n, view.targets[n], q, complete.data()[n] = false);
      for (const BranchSearch::Branch& branch : search.branches()) {
        outside[n] += branch.outside;
        if (branch.outside && !wants_outside) continue;
        std::vector<double>& list = (branch.outside ? beyond : within)[piece];
        list.insert(list.end(), search.q(branch), search.q(branch) + nq);
      }
      inside.data()[n] = count_of(search.branches()) - outside[n];
    }
  });
  const Array rest = wants_outside ? padded(batch, nq, outside.data(), count, beyond) : Array(batch, {4, 4});
  for (std::size_t n = 0; n < count && !wants_outside; ++n) requests.view().targets[n].store(rest.data() + 16 * n);
  return nb::make_tuple(padded(batch, nq, inside.data(), count, within).object(), inside.object(), complete.object(),
                        rest.object(), start.object());
}

nb::tuple list_branches(const BranchMethod& method, nb::handle targets, nb::handle starts, nb::handle given_seeds,
                        bool wants_outside) {
  const int nq = method.problem.tree.nq;
  const Requests requests(method.problem, targets, starts, false);
  Array seeds;
  int seed_count = -1;
  if (!given_seeds.is_none()) {
    seeds = Array(given_seeds, "seeds");
    require(seeds.shape().size() == 3, "seeds must have shape (targets, seeds, nq)");
    seed_count = static_cast<int>(seeds.shape()[1]);
    seeds.require_shape({static_cast<npy_intp>(requests.count()), seed_count, nq}, "seeds");
  }
  return listing(
      method.problem, requests, wants_outside, 256,
      [&](std::size_t n, const Pose<double>& target, const double* start, bool& complete) -> const BranchSearch& {
        auto& search = of_this_thread<BranchSearch>();
        if (seed_count < 0) return complete = search.find(method, target, start, wants_outside), search;
        return search.gather(method, target, start, seeds.data() + n * seed_count * nq, seed_count), search;
      });
}

// The commonest call, with nothing to spare: the branches within the limits, their count, whether they are complete,
// and the bytes of target and start for asking later. None unless both are single.
nb::object list_for_one(const BranchMethod& method, nb::handle given_target, nb::handle given_start) {
  const Tree& tree = method.problem.tree;
  const Array matrix(given_target, "target"), given(given_start, "start");
  Pose<double> target;
  if (!std::ranges::equal(matrix.shape(), std::array{4, 4}) ||
      !std::ranges::equal(given.shape(), std::array{tree.nq}) || read_pose(matrix.data(), target) ||
      !are_moderate(given.data(), tree.nq) || !method.has_axes()) {
    return nb::none();
  }
  check_quaternions(tree, given.data());
  const nb::object asked = nb::steal(PyBytes_FromStringAndSize(nullptr, (16 + tree.nq) * sizeof(double)));
  if (!asked) throw nb::python_error();
  double *const numbers = reinterpret_cast<double*>(PyBytes_AS_STRING(asked.ptr())), *const start = numbers + 16;
  target.store(numbers), std::copy_n(given.data(), tree.nq, start), method.problem.move_inside(start);
  const Lease<BranchSearch> search;
  bool complete;
  {
    std::optional<nb::gil_scoped_release> release;
    if (method.triple == AxisTriple::kNone) release.emplace();  // A closed form takes less than a switch of threads.
    complete = search->find(method, target, start, false);
  }
  const auto& branches = search->branches();
  const npy_intp count = std::ranges::count(branches, false, &BranchSearch::Branch::outside);
  const Array q({}, {count, tree.nq});
  for (npy_intp n = 0; n < count; ++n) std::copy_n(search->q(branches[n]), tree.nq, q.data() + n * tree.nq);
  return nb::make_tuple(q.object(), count, complete, asked);
}

void build_redundancy(Redundancy* self, const BranchMethod& whole, const PoseSolver& exact, const BranchMethod* rest,
                      int held, const std::vector<double>& grid) {
  const PoseProblem& problem = whole.problem;
  require(&exact.problem == &problem && (!rest || &rest->problem.tree == &problem.tree),
          "the parts are of different arms");
  require(
      rest || (problem.unknowns.size() == 7 && std::ranges::all_of(problem.unknowns, &PoseProblem::Unknown::periodic)),
      "a swivel needs seven hinges");
  require_index(held, problem.tree.nq, "coordinate");
  new (self) Redundancy{whole, exact, rest, held, grid};
}

nb::tuple list_redundant(const Redundancy& arm, nb::handle targets, nb::handle starts,
                         const std::vector<double>& values, bool wants_outside) {
  const Requests requests(arm.whole.problem, targets, starts, false);
  require(requests.count() * (values.empty() ? arm.grid.size() : values.size()) <= 2'500'000,
          "there are too many pairs of a target and a redundancy for one call. Split the batch");
  return listing(arm.whole.problem, requests, wants_outside, 16,
                 [&](std::size_t, const Pose<double>& target, const double* start, bool&) -> const BranchSearch& {
                   const Lease<RedundantSearch> search;  // It stays this thread's after the lease.
                   return search->find(arm, target, start, values, wants_outside);
                 });
}

nb::object redundancy_at(const Redundancy& arm, nb::handle q) {
  const auto kernel = [&](Inputs<double, 1> in, double* out) { *out = Lease<RedundantSearch>()->value_at(arm, in[0]); };
  return map_samples<double>({positions(arm.whole.problem.tree, q)}, {}, kernel);
}

// The two angles at which constant + a cos + b sin is nearest zero, given (constant, a, b).
nb::object crossings(nb::handle wave) {
  const auto kernel = []<class T>(Inputs<T, 1> in, T* out) {
    Margins<T> margins;
    for (const double sign : {1.0, -1.0})
      *out++ = crossing<T>({in[0][0], in[0][1], in[0][2]}, T(0.0), T(sign), margins).radians();
  };
  return map_samples({Argument{wave, "wave", 3}}, {2}, kernel);
}

}  // namespace

void bind_poses(nb::module_& module) {
  nb::enum_<Orientation>(module, "Orientation")
      .value("FREE", Orientation::kFree)
      .value("AXIS", Orientation::kAxis)
      .value("WHOLE", Orientation::kWhole);
  nb::enum_<AxisTriple>(module, "AxisTriple")
      .value("NONE", AxisTriple::kNone)
      .value("MEET", AxisTriple::kMeet)
      .value("PARALLEL", AxisTriple::kParallel);
  nb::class_<PoseProblem>(module, "PoseProblem").def("__init__", build_problem, nb::keep_alive<1, 2>());
  nb::class_<BranchMethod>(module, "BranchMethod")
      .def("__init__", build_method, nb::keep_alive<1, 2>())
      .def("solve", list_branches, kArray, kArray, kArray, kOther)
      .def("solve_one", list_for_one, kArray, kArray);
  nb::class_<Redundancy>(module, "Redundancy")
      .def("__init__", build_redundancy, kOther, kOther, kArray, kOther, kOther, nb::keep_alive<1, 2>(),
           nb::keep_alive<1, 3>(), nb::keep_alive<1, 4>())
      .def("solve", list_redundant, kArray, kArray, kOther, kOther)
      .def("value_at", redundancy_at, kArray);
  nb::class_<PoseSolver>(module, "PoseSolver")
      .def("__init__", build_solver, kOther, kOther, kOther, kOther, kOther, kOther, kOther, kOther, kOther, kOther,
           kArray, nb::keep_alive<1, 2>(), nb::keep_alive<1, 12>())
      .def("solve", solve, kArray, kArray, kOther, kOther);
  module.def("crossings", crossings, kArray);
}

}  // namespace jw
