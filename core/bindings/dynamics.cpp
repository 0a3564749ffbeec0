#include "bindings/bindings.hpp"
#include "dynamics/inverse_local.hpp"
#include "dynamics/mass.hpp"
#include "kinematics/configuration.hpp"
#include "numerics/dual.hpp"

namespace jw {
namespace {

using SiteRows = std::vector<std::tuple<int, bool, bool>>;  // frame, in body axes, point in body

struct Loads {
  std::vector<LoadSite> sites;
  Argument values;

  Loads(const Tree& tree, const SiteRows& rows, nb::handle source)
      : values{source, "the loads", kLoadSize * count_of(rows)} {
    for (const auto& [frame, in_body_axes, point_in_body] : rows) {
      sites.push_back({frame_at(tree, frame), in_body_axes, point_in_body});
    }
  }
};

// The common call has its own entry, with nothing to convert but the three arrays.
nb::object inverse_plain(const Tree& tree, nb::handle q, nb::handle v, nb::handle a) {
  const auto kernel = [&]<class T>(Inputs<T, 3> in, T* out) {
    State<T>& state = Scratch<T>::of(tree);
    if (tree.quaternion_joints.empty()) return inverse_dynamics_local<T>(tree, state, in[0], in[1], in[2], out);
    inverse_dynamics<T>(tree, state, in[0], in[1], in[2], tree.gravity, {}, nullptr, out);
  };
  return map_samples({positions(tree, q), velocities(tree, v, "v"), velocities(tree, a, "a")}, {tree.nv}, kernel,
                     &tree);
}

nb::object inverse_loaded(const Tree& tree, nb::handle q, nb::handle v, nb::handle a, const SiteRows& rows,
                          nb::handle values, bool with_gravity) {
  const Loads loads(tree, rows, values);
  const Vec3<double> gravity = with_gravity ? tree.gravity : Vec3<double>::zero();
  const auto kernel = [&]<class T>(Inputs<T, 4> in, T* out) {
    inverse_dynamics<T>(tree, Scratch<T>::of(tree), in[0], in[1], in[2], gravity, loads.sites, in[3], out);
  };
  return map_samples({positions(tree, q), velocities(tree, v, "v"), velocities(tree, a, "a"), loads.values}, {tree.nv},
                     kernel, &tree);
}

// (..., 2, nv, nv): by a step of q as integrate() takes it, and by v. The lanes hold four of those
// directions.
nb::object inverse_derivatives(const Tree& tree, nb::handle q, nb::handle v, nb::handle a, const SiteRows& rows,
                               nb::handle values) {
  const Loads loads(tree, rows, values);
  const int nq = tree.nq, nv = tree.nv;
  const auto kernel = [&](Inputs<double, 4> in, double* out) {
    using T = Dual<double, Pack>;
    auto& scratch = Scratch<T>::of(tree, nq + 3 * nv + loads.values.width);
    T *const q_ = scratch.numbers.data(), *const v_ = q_ + nq, *const a_ = v_ + nv, *const tau = a_ + nv;
    std::copy_n(in[2], nv, a_);
    std::copy_n(in[3], loads.values.width, tau + nv);
    Pack *const position = Scratch<Pack>::of(tree, 2 * nq + nv).numbers.data(), *const rates = position + nq;
    Pack* const step = rates + nq;
    std::copy_n(in[0], nq, position);
    for (int first = 0; first < 2 * nv; first += kLanes) {
      const auto seed = [&](int direction) {
        return gather<Pack>([&](int l) { return first + l == direction ? 1.0 : 0.0; });
      };
      for (int i = 0; i < nv; ++i) step[i] = seed(i), v_[i] = {in[1][i], seed(nv + i)};
      position_rates(tree, position, step, rates);
      for (int i = 0; i < nq; ++i) q_[i] = {in[0][i], rates[i]};
      inverse_dynamics<T>(tree, scratch, q_, v_, a_, tree.gravity, loads.sites, tau + nv, tau);
      for (int direction = first; direction < std::min(first + kLanes, 2 * nv); ++direction) {
        double* const column = out + direction / nv * nv * nv + direction % nv;
        for (int i = 0; i < nv; ++i) column[i * nv] = lane(tau[i].slope, direction - first);
      }
    }
  };
  return map_samples<double>({positions(tree, q), velocities(tree, v, "v"), velocities(tree, a, "a"), loads.values},
                             {2, nv, nv}, kernel, &tree);
}

nb::object regressor(const Tree& tree, nb::handle q, nb::handle v, nb::handle a, int bodies) {
  require_index(bodies, tree.frames.size() + 1, "body");
  const auto kernel = [&]<class T>(Inputs<T, 3> in, T* out) {
    inertial_regressor<T>(tree, Scratch<T>::of(tree), in[0], in[1], in[2], bodies, out);
  };
  return map_samples({positions(tree, q), velocities(tree, v, "v"), velocities(tree, a, "a")},
                     {tree.nv, bodies * kBodyParameters}, kernel, &tree);
}

// (..., bodies, 6): what moves each body against gravity, about the origin. The bodies are the tree's first frames.
nb::object body_wrenches(const Tree& tree, nb::handle q, nb::handle v, nb::handle a,
                         const std::vector<InertiaRow>& bodies) {
  require_index(bodies.size(), tree.frames.size() + 1, "body");
  const auto kernel = [&]<class T>(Inputs<T, 3> in, T* out) {
    State<T>& state = Scratch<T>::of(tree);
    place_all(tree, state, in[0]);
    move_all(tree, state, in[1], in[2], tree.gravity);
    for (int body = 0; body < count_of(bodies); ++body) {
      const auto& [k, placement] = tree.frames[body];
      inertial_wrench(to_inertia(bodies[body]), state.pose[k] * placement, state.velocity[k], state.acceleration[k])
          .store(out + 6 * body);
    }
  };
  return map_samples({positions(tree, q), velocities(tree, v, "v"), velocities(tree, a, "a")}, {count_of(bodies), 6},
                     kernel, &tree);
}

nb::object mass(const Tree& tree, nb::handle q) {
  const auto kernel = [&]<class T>(Inputs<T, 1> in, T* out) {
    auto& scratch = Scratch<T>::of(tree, triangle_size(tree.nv));
    mass_matrix<T>(tree, scratch, in[0], scratch.numbers.data(), out);
  };
  return map_samples({positions(tree, q)}, {tree.nv, tree.nv}, kernel, &tree);
}

nb::object forward(const Tree& tree, nb::handle q, nb::handle v, nb::handle tau, const SiteRows& rows,
                   nb::handle values, const std::vector<int>& locked) {
  const Loads loads(tree, rows, values);
  for (int i : locked) require_index(i, tree.nv, "coordinate");
  const auto kernel = [&]<class T>(Inputs<T, 4> in, T* out) {
    auto& scratch = Scratch<T>::of(tree, triangle_size(tree.nv));
    forward_dynamics<T>(tree, scratch, in[0], in[1], in[2], loads.sites, in[3], locked, scratch.numbers.data(), out);
  };
  return map_samples({positions(tree, q), velocities(tree, v, "v"), velocities(tree, tau, "tau"), loads.values},
                     {tree.nv}, kernel, &tree);
}

}  // namespace

void bind_dynamics(nb::class_<Tree>& tree) {
  tree.def("inverse_dynamics", inverse_plain, kArray, kArray, kArray)
      .def("inverse_dynamics_loaded", inverse_loaded, kArray, kArray, kArray, kOther, kOther, kOther)
      .def("inverse_dynamics_derivatives", inverse_derivatives, kArray, kArray, kArray, kOther, kOther)
      .def("inertial_regressor", regressor, kArray, kArray, kArray, kOther)
      .def("body_wrenches", body_wrenches, kArray, kArray, kArray, kOther)
      .def("mass_matrix", mass, kArray)
      .def("forward_dynamics", forward, kArray, kArray, kArray, kOther, kOther, kOther);
}

}  // namespace jw
