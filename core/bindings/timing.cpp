#include "bindings/bindings.hpp"
#include "robot/curves.hpp"
#include "robot/pace.hpp"

namespace jw {
namespace {

npy_intp extent(const Array& array, std::size_t axis) {
  require(axis < array.shape().size(), "an array has too few axes");
  return array.shape()[axis];
}

std::span<const double> row(const Array& array) {
  require(array.shape().size() == 1, "an array must have one axis");
  return {array.data(), std::size_t(array.shape()[0])};
}

template <int kDegree>
Pieces<kDegree> pieces(const Array& breaks, const Array& coefficients, npy_intp width) {
  const std::size_t ends = row(breaks).size();
  require(ends > 1, "a curve needs a piece");
  coefficients.require_shape({npy_intp(ends - 1), kDegree + 1, width}, "the coefficients");
  return {breaks.data(), coefficients.data(), ends - 1, std::size_t(width)};
}

void bind_curves(nb::module_& module) {
  module.def("follow", [](nb::handle path_breaks, nb::handle path_pieces, nb::handle law_breaks, nb::handle law_pieces,
                          nb::handle time) {
    const Array a(path_breaks, "s"), b(path_pieces, "the path"), c(law_breaks, "time"), d(law_pieces, "the law");
    const Array times(time, "time");
    const PathCurve path = pieces<3>(a, b, extent(b, 2));
    const Law law = pieces<5>(c, d, 1);
    const auto at = row(times);
    const Array s({}, {extent(times, 0)}), motion({}, {4, extent(times, 0), extent(b, 2)});
    follow(path, law, at, s.data(), motion.data());
    return nb::make_tuple(s.object(), motion.object());
  });
  module.def("passing_times", [](nb::handle breaks, nb::handle law, nb::handle s) {
    const Array a(breaks, "time"), b(law, "the law"), places(s, "s"), times({}, {extent(places, 0)});
    passing_times(pieces<5>(a, b, 1), row(places), times.data());
    return times.object();
  });
  module.def(
      "cut_motion", [](nb::handle path_breaks, nb::handle path_pieces, nb::handle law_breaks, nb::handle law_pieces,
                       int parts, double tolerance, bool every_break, nb::handle acceleration_limits) {
        const Array a(path_breaks, "s"), b(path_pieces, "the path"), c(law_breaks, "time"), d(law_pieces, "the law");
        const Array limits(acceleration_limits, "the limits");
        const auto edges = cut_motion(pieces<3>(a, b, row(limits).size()), pieces<5>(c, d, 1), parts, tolerance,
                                      every_break, limits.data());
        const Array times({}, {npy_intp(edges.size())});
        std::ranges::copy(edges, times.data());
        return times.object();
      });
  module.def("extremes", [](nb::handle samples, nb::handle flags) {
    const Array values(samples, "the values"), rough(flags, "rough"), out({}, {4, extent(values, 1)});
    values.require_shape({2 * extent(rough, 0) + 1, extent(values, 1)}, "the values");
    extremes(values.data(), row(rough), extent(values, 1), out.data());
    return out.object();
  });
}

}  // namespace

void bind_timing(nb::module_& module) {
  bind_curves(module);
  nb::class_<PaceProblem>(module, "PaceProblem")
      .def("__init__",
           [](PaceProblem* self, std::size_t spans, double step, double most) {
             require(spans > 0 && step > 0 && most > 1, "a pace needs spans, a step and room");
             new (self) PaceProblem(spans, step, most);
           })
      .def("add",
           [](PaceProblem& self, nb::handle time, nb::handle cap, const std::vector<std::array<nb::object, 4>>& given) {
             const Array times(time, "time"), caps(cap, "the caps");
             caps.require_shape({extent(times, 0)}, "the caps");
             std::vector<std::array<Array, 4>> arrays(given.size());
             std::vector<PaceLimits> limits;
             for (std::size_t i = 0; i < given.size(); ++i) {
               auto& own = arrays[i];
               for (int k = 0; k < 4; ++k) {
                 own[k] = Array(given[i][k], "a limit");
                 own[k].require_shape({extent(times, 0), extent(own[0], 1)}, "a limit");
               }
               limits.push_back(
                   {own[0].data(), own[1].data(), own[2].data(), own[3].data(), std::size_t(extent(own[0], 1))});
             }
             self.add(row(times), caps.data(), limits);
           })
      .def("add_jerk",
           [](PaceProblem& self, nb::handle time, nb::handle derivatives) {
             const Array times(time, "time"), rates(derivatives, "the rates");
             const npy_intp count = extent(times, 0), width = extent(rates, 2);
             rates.require_shape({3, count, width}, "the rates");
             const double* v = rates.data();
             self.add_jerk(row(times), v, v + count * width, v + 2 * count * width, width);
           })
      .def("solve", [](PaceProblem& self) {
        const Array c({}, {npy_intp(self.spans() + 2)});
        {
          const nb::gil_scoped_release release;
          self.solve(c.data());
        }
        return c.object();
      });
}

}  // namespace jw
