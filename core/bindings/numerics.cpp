#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include "bindings/bindings.hpp"
#include "numerics/decimal.hpp"
#include "numerics/quintic.hpp"

namespace jw {
namespace {

nb::tuple quintic_derivatives(nb::handle given_time, nb::handle given_values) {
  const Array time(given_time, "time"), values(given_values, "values");
  const Shape shape = values.shape();
  require(shape.size() == 2 && shape[0] >= 3, "values must be a table of at least three rows");
  time.require_shape({shape[0]}, "time");
  const Array slope(shape, {}), curvature(shape, {});
  differentiate_quintic(shape[0], shape[1], time.data(), values.data(), slope.data(), curvature.data());
  return nb::make_tuple(slope.object(), curvature.object());
}

nb::object quintic_smoothing(nb::handle given_x, nb::handle given_values, int pieces, double weight) {
  const Array x(given_x, "x"), values(given_values, "values");
  const Shape shape = values.shape();
  require(shape.size() == 2 && pieces > 0 && pieces < 1 << 30, "values must be a table, and have some pieces");
  x.require_shape({shape[0]}, "x");
  const Array smooth(shape, {});
  smooth_quintic(shape[0], shape[1], x.data(), values.data(), pieces, weight, smooth.data());
  return smooth.object();
}

bool read_number(std::string_view cell, double& number) {
#if defined(__cpp_lib_to_chars)
  const auto [end, error] = std::from_chars(cell.data(), cell.data() + cell.size(), number);
  return error == std::errc() && end == cell.data() + cell.size();
#else  // Apple's library lacks that.
  char* end;
  number = PyOS_string_to_double(cell.data(), &end, nullptr);
  PyErr_Clear();
  return end == cell.data() + cell.size();
#endif
}

// Rows of as many tab-separated cells; a blank one is NaN. None unless all are plain numbers.
nb::object parse_table(const std::vector<std::string_view>& rows) {
  const npy_intp width = rows.empty() ? 0 : std::ranges::count(rows[0], '\t') + 1;
  const Array table({}, {count_of(rows), width});
  double* to = table.data();
  for (std::string_view rest : rows) {
    for (npy_intp column = 1; column <= width; ++column, ++to) {
      const std::size_t tab = rest.find('\t');
      if ((tab == rest.npos) != (column == width)) return nb::none();
      std::string_view cell = rest.substr(0, tab);
      rest.remove_prefix(std::min(cell.size() + 1, rest.size()));
      while (cell.starts_with(' ')) cell.remove_prefix(1);
      while (cell.ends_with(' ')) cell.remove_suffix(1);
      if (cell.size() > 1 && cell[0] == '+' && cell[1] != '-') cell.remove_prefix(1);
      *to = kNaN;
      if (!cell.empty() && (cell.back() == ')' || !read_number(cell, *to))) return nb::none();
    }
  }
  return table.object();
}

// Each column has its count of significant digits, or 0 for all that it takes.
nb::str format_table(nb::handle given, const std::vector<int>& digits, char separator, const std::string& nan,
                     const std::string& infinity) {
  const Array values(given, "values");
  const Shape shape = values.shape();
  require(shape.size() == 2 && shape[1] == count_of(digits) && shape[1] > 0, "each column needs its digits");
  for (const int count : digits) require_index(count, kMostDigits + 1, "count of digits");
  const std::size_t cell = kLongestDecimal + nan.size() + infinity.size();
  const std::unique_ptr<char[]> text(new char[shape[0] * shape[1] * cell]);
  char* to = text.get();
  const double* value = values.data();
  for (npy_intp row = 0; row < shape[0]; ++row, to[-1] = '\n') {
    for (const int count : digits) {
      if (const double x = *value++; std::isfinite(x)) {
        to = count ? write_rounded(to, x, count) : write_exactly(to, x);
      } else {
        if (x < 0) *to++ = '-';
        to = std::ranges::copy(x == x ? infinity : nan, to).out;
      }
      *to++ = separator;
    }
  }
  return nb::str(text.get(), to - text.get());
}

}  // namespace

// Matrices arrive flattened.
void bind_numerics(nb::module_& module) {
  module.def("quintic_derivatives", quintic_derivatives);
  module.def("quintic_smoothing", quintic_smoothing);
  module.def("parse_table", parse_table);
  module.def("format_table", format_table);
  module.def(
      "so3_exp",
      [](nb::handle rotation) {
        return map_samples({{rotation, "the rotation vector", 3}}, {3, 3}, []<class T>(Inputs<T, 1> in, T* out) {
          to_matrix(exp_rotation(Vec3<T>::load(in[0]))).store(out, 3);
        });
      },
      kArray);
  module.def("so3_log", [](nb::handle matrix) {
    return map_samples({{matrix, "the rotation", 9}}, {3}, []<class T>(Inputs<T, 1> in, T* out) {
      log_rotation(to_quaternion(Mat3<T>::load(in[0], 3))).store(out);
    });
  });
  module.def(
      "se3_exp",
      [](nb::handle twist) {
        return map_samples({{twist, "the twist", 6}}, {4, 4}, []<class T>(Inputs<T, 1> in, T* out) {
          const Six<T> motion = Six<T>::load(in[0]);
          Pose<T>{to_matrix(exp_rotation(motion.angular)), exp_translation(motion)}.store(out);
        });
      },
      kArray);
  module.def("se3_log", [](nb::handle matrix) {
    return map_samples({{matrix, "the pose", 16}}, {6}, []<class T>(Inputs<T, 1> in, T* out) {
      const Pose<T> pose = Pose<T>::load(in[0]);
      log_motion(to_quaternion(pose.R), pose.p).store(out);
    });
  });
}

}  // namespace jw
