#include "bindings/bindings.hpp"
#include "simulation/activation.hpp"
#include "simulation/servo.hpp"

namespace jw {
namespace {

using Numbers = std::vector<double>;
using Pair = std::array<double, 2>;
using SiteRows = std::vector<std::tuple<int, bool, bool>>;
using DragRows = std::vector<std::tuple<Numbers, Pair, Pair, double>>;
using PlantRow = std::tuple<Numbers, Numbers, DragRows, SiteRows, Numbers, std::vector<int>>;

Plant to_plant(const Tree& tree, const PlantRow& row) {
  const auto& [rotors, offset, drags, sites, loads, locked] = row;
  require(tree.nq == tree.nv, "a servo cannot drive a quaternion joint");
  require(count_of(rotors) == tree.nv * tree.nv && count_of(offset) == tree.nv, "the drives do not match the model");
  require(loads.size() == kLoadSize * sites.size(), "the loads are not constant");
  for (int i : locked) require_index(i, tree.nv, "coordinate");
  Plant plant{tree, rotors, offset, {}, {}, loads, locked};
  for (const auto& [direction, dry, viscous, onset] : drags) {
    require(count_of(direction) == tree.nv, "the friction does not match the model");
    plant.drags.push_back({direction, dry, viscous, onset});
  }
  for (const auto& [frame, in_body_axes, point_in_body] : sites) {
    plant.sites.push_back({frame_at(tree, frame), in_body_axes, point_in_body});
  }
  return plant;
}

// `source` is (6, steps, nv), in the order of Plan. Returns (2, steps, nv): q and the torque asked for, NaN once lost.
nb::object follow_plan(const Tree& tree, const PlantRow& row, const Tree* model, const Numbers& stiffness,
                       const Numbers& damping, double step, double lost, nb::handle source) {
  const Plant plant = to_plant(tree, row);
  require(count_of(stiffness) == tree.nv && count_of(damping) == tree.nv, "the gains do not match the model");
  require(!model || (model->nq == tree.nq && model->nv == tree.nv && model->axes.size() == tree.axes.size()),
          "the controller's model does not match the robot");
  const Array plan(source, "the plan");
  require(plan.shape().size() == 3 && plan.shape()[1] > 0 && plan.shape()[1] < 1 << 30, "the plan has no steps");
  const npy_intp steps = plan.shape()[1], size = steps * tree.nv;
  plan.require_shape({6, steps, tree.nv}, "the plan");
  const Array result(Shape(), {2, steps, tree.nv});
  const double* const in = plan.data();
  double* const out = result.data();
  {
    const nb::gil_scoped_release release;
    std::fill_n(out, 2 * size, kNaN);
    follow(plant, {model, stiffness, damping, step, lost},
           {static_cast<int>(steps), in, in + size, in + 2 * size, in + 3 * size, in + 4 * size, in + 5 * size}, out,
           out + size);
  }
  return result.object();
}

void require_brief(double duration) { require(duration >= 0 && duration <= 1e3, "the duration is out of range"); }

nb::object activations(const MuscleSet& set, nb::handle activation, nb::handle excitation, double duration) {
  require_brief(duration);
  const int count = count_of(set.muscles);
  const auto kernel = [&](Inputs<double, 2> in, double* out) {
    for (int i = 0; i < count; ++i) out[i] = activate(set.muscles[i], in[0][i], in[1][i], duration);
  };
  return map_samples<double>({{activation, "the activations", count}, {excitation, "the excitations", count}}, {count},
                             kernel);
}

nb::object excitations(const MuscleSet& set, nb::handle activation, nb::handle wanted, double duration,
                       nb::handle lower, nb::handle upper) {
  require_brief(duration);
  const int count = count_of(set.muscles);
  const auto kernel = [&](Inputs<double, 4> in, double* out) {
    for (int i = 0; i < count; ++i) {
      out[i] = excitation_for(set.muscles[i], in[0][i], in[1][i], duration, in[2][i], in[3][i]);
    }
  };
  return map_samples<double>({{activation, "the activations", count},
                              {wanted, "the wanted activations", count},
                              {lower, "lower", count},
                              {upper, "upper", count}},
                             {count}, kernel);
}

}  // namespace

void bind_simulation(nb::module_& module) {
  module.def("follow_plan", follow_plan, kOther, kOther, nb::arg().none(), kOther, kOther, kOther, kOther, kArray);
  module.def("activate", activations, kOther, kArray, kArray, kOther);
  module.def("excitations_for", excitations, kOther, kArray, kArray, kOther, kArray, kArray);
}

}  // namespace jw
