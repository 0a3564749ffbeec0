// Raghavan and Roth's elimination (J. Mech. Des. 115, 1993). The axis of the last joint, seen from the third, is
//   Z_2 L_2 Z_3 L_3 Z_4 L_4 = L_1^-1 Z_1^-1 L_0^-1 Z_0^-1 L_5^-1.
// Fourteen functions of that line are linear in the (1, cos, sin) of each angle. Eight of the equations remove theta_0
// and theta_1. The other six, and the same again times a half-angle of theta_3, are a 12 x 12 matrix in theta_2 that is
// singular at each solution. Its determinant is a trigonometric polynomial of degree 8, found here from samples.
#include <algorithm>

#include "ik/pose/six_axis_loop.hpp"
#include "numerics/least_squares.hpp"

namespace jw {
namespace {

constexpr int kEquations = 14, kRemoved = 8, kTerms = 27, kSize = 12, kDegree = 8, kSamples = 20;
// Of |z|^2 - 1. A root within the first is real, or a multiple real one split by rounding; the second earns a try.
constexpr double kReal = 2e-5, kNearlyReal = 0.01;

using Column = double[kEquations];
// The products of theta_0 and theta_1, but for the constant; then those of theta_2, theta_3 and theta_4.
using Equations = Column[kRemoved + kTerms];

void describe_line(const Pose<double>& X, Column& to) {
  const Vec3<double>&p = X.p, &l = X.R.z;
  p.store(to), l.store(to + 3), cross(p, l).store(to + 6), (l * dot(p, p) - p * (2 * dot(p, l))).store(to + 9);
  to[12] = dot(p, p), to[13] = dot(p, l);
}

// From values at 0, a quarter and half a turn of each angle, to the factors of 1, cos and sin.
void to_coefficients(Column* columns, int count) {
  for (int stride = 1; stride < count; stride *= 3) {
    for (int n = 0; n < count; ++n) {
      if (n / stride % 3) continue;
      for (int i = 0; i < kEquations; ++i) {
        double &a = columns[n][i], &b = columns[n + stride][i], &c = columns[n + 2 * stride][i];
        const double mean = (a + c) / 2, quarter = b;
        b = a - mean, c = quarter - mean, a = mean;
      }
    }
  }
}

// Returns whether theta_0 and theta_1 could be removed.
bool write_equations(const Loop& loop, Equations& equations) {
  constexpr Angle<double> kAt[] = {{1, 0}, {0, 1}, {-1, 0}};
  const auto& L = loop.link;
  Column right[9];
  Column* const left = equations + kRemoved;
  for (int n = 0; n < 9; ++n) {
    describe_line(inverse(L[5] * (kAt[n / 3] * L[0]) * (kAt[n % 3] * L[1])), right[n]);
    const Pose<double> X = L[2] * (kAt[n / 3] * L[3]) * (kAt[n % 3] * L[4]);
    for (int k = 0; k < 3; ++k) describe_line(kAt[k] * X, left[9 * k + n]);
  }
  to_coefficients(right, 9), to_coefficients(left, kTerms);
  for (int i = 0; i < kEquations; ++i) {
    left[0][i] -= right[0][i];
    for (int n = 0; n < kRemoved; ++n) equations[n][i] = right[n + 1][i];
  }
  triangulate(equations, kRemoved);
  for (int n = 0; n < kRemoved; ++n) {
    if (!(abs(equations[n][n]) > 1e-8)) return false;
  }
  return true;
}

// Equation i at theta_2, as a factor of the n-th product of theta_3 and theta_4.
JW_INLINE Pack factor(const Equations& equations, int i, int n, const Angle<Pack>& at) {
  const Column* const left = equations + kRemoved;
  return left[n][i] + left[9 + n][i] * at.cos + left[18 + n][i] * at.sin;
}

// The matrix, made triangular. With C and S the cosine and sine of half an angle, column 3 a + b belongs to
// C_3^(3 - a) S_3^a C_4^(2 - b) S_4^b.
void triangular_matrix(const Equations& equations, const Angle<Pack>& at, Pack (&matrix)[kSize][kSize]) {
  const auto to_half_angle = [](Pack& one, Pack& cos, Pack& sin) {
    const Pack difference = one - cos;
    one = one + cos, cos = sin * 2.0, sin = difference;
  };
  for (int i = 0; i < 6; ++i) {
    Pack row[9];
    for (int n = 0; n < 9; ++n) row[n] = factor(equations, kRemoved + i, n, at);
    for (int k = 0; k < 3; ++k) to_half_angle(row[3 * k], row[3 * k + 1], row[3 * k + 2]);
    for (int k = 0; k < 3; ++k) to_half_angle(row[k], row[3 + k], row[6 + k]);
    for (int n = 0; n < kSize; ++n) matrix[n][i] = n < 9 ? row[n] : 0.0, matrix[n][6 + i] = n < 3 ? 0.0 : row[n - 3];
  }
  triangulate(matrix, kSize);
}

Pack determinant(const Equations& equations, const SinCos<Pack>& at) {
  Pack matrix[kSize][kSize], product(1.0);
  triangular_matrix(equations, {at.cos, at.sin}, matrix);
  for (int k = 0; k < kSize; ++k) product *= matrix[k][k];
  return product;
}

// The count is -1 if the determinant is lost in rounding.
Roots<2 * kDegree> find_roots(const Equations& equations) {
  Complex<double> c[kDegree + 2] = {};
  double peak = 1e-140, peak_angle = kNaN;
  for (int first = 0; first < kSamples; first += kLanes) {
    const Pack angle = (lane_numbers() + (first + 0.29)) * (2 * kPi / kSamples);
    const SinCos<Pack> at = sincos(angle);
    Complex<Pack> term{determinant(equations, at), 0.0};
    for (int l = 0; l < kLanes; ++l) {
      if (abs(lane(term.re, l)) > peak) peak = abs(lane(term.re, l)), peak_angle = lane(angle, l);
    }
    for (Complex<double>& sum : c) {
      for (int l = 0; l < kLanes; ++l) sum = sum + Complex<double>{lane(term.re, l), lane(term.im, l)};
      term = term * Complex<Pack>{at.cos, -at.sin};
    }
  }
  for (Complex<double>& coefficient : c) coefficient = coefficient * (1 / peak);
  const double noise2 = c[kDegree + 1].norm2();  // Theory makes this one zero.
  if (std::isnan(peak_angle) || !(noise2 < 1e-19)) return {{}, -1};
  int degree = kDegree;
  while (c[degree].norm2() < max(1e3 * noise2, 1e-26)) --degree;
  if (degree == 0) return {{}, 0};
  Roots<2 * kDegree> roots = circle_roots<2 * kDegree>(c, degree);
  sharpen(roots, peak_angle, [&](const SinCos<Pack>& at) { return determinant(equations, at) / peak; });
  return roots;
}

// A continuum of solutions is a real root of high order, which rounding spreads into a ring that may miss the circle.
bool has_ring(const Roots<2 * kDegree>& roots) {
  constexpr double kWidth = 0.1;
  for (int n = 0; n < roots.count; ++n) {
    const double off = abs(roots[n].norm2() - 1);
    if (off < kReal || off > kWidth) continue;
    int crowd = 0;
    for (int other = 0; other < roots.count; ++other) crowd += (roots[other] - roots[n]).norm2() < kWidth * kWidth;
    if (crowd > kDegree) return true;
  }
  return false;
}

// By inverse iteration on R^T R, which finds it wherever the small pivot lies.
void find_null_vector(const Pack (&R)[kSize][kSize], Pack (&v)[kSize]) {
  Pack reciprocal[kSize];
  for (int k = 0; k < kSize; ++k) {
    reciprocal[k] = 1.0 / select(abs(R[k][k]) < Pack(1e-17), 1e-17, R[k][k]), v[k] = 1.0 / (k + 1.3);
  }
  for (int round = 0; round < 2; ++round) {
    for (int k = 0; k < kSize; ++k) {
      for (int i = 0; i < k; ++i) v[k] -= R[k][i] * v[i];
      v[k] *= reciprocal[k];
    }
    Pack size(0.0);
    for (int k = kSize - 1; k >= 0; --k) {
      v[k] *= reciprocal[k], size = max(size, abs(v[k]));
      for (int i = 0; i < k; ++i) v[i] -= R[k][i] * v[k];
    }
    for (Pack& value : v) value = value / size;
  }
}

std::array<Angle<Pack>, 6> back_substitute(const Loop& loop, const Equations& equations, const Angle<Pack>& root) {
  Pack matrix[kSize][kSize], v[kSize];
  triangular_matrix(equations, root, matrix);
  find_null_vector(matrix, v);
  // Entries `stride` apart are as C to S.
  const auto whole_angle = [&](int stride) {
    Pack cos(0.0), sin(0.0);
    for (int n = 0; n + stride < kSize; ++n) {
      if (stride == 3 || n % 3 != 2)
        cos += v[n] * v[n] - v[n + stride] * v[n + stride], sin += 2.0 * v[n] * v[n + stride];
    }
    return direction_of(cos, sin);
  };
  std::array<Angle<Pack>, 6> angle;
  angle[2] = root, angle[3] = whole_angle(3), angle[4] = whole_angle(1);

  const Pack third[] = {1.0, angle[3].cos, angle[3].sin}, fourth[] = {1.0, angle[4].cos, angle[4].sin};
  Pack product[kRemoved];
  for (int i = kRemoved - 1; i >= 0; --i) {
    Pack sum(0.0);
    for (int n = 0; n < 9; ++n) sum += factor(equations, i, n, root) * third[n / 3] * fourth[n % 3];
    for (int n = i + 1; n < kRemoved; ++n) sum -= equations[n][i] * product[n];
    product[i] = sum / equations[i][i];
  }
  angle[0] = direction_of(product[2], product[5]), angle[1] = direction_of(product[0], product[1]);

  Vec3<Pack> x = spread<Pack>(transposed(loop.link[5].R).x);
  for (int i = 0; i < 5; ++i) x = transpose_times(loop.link[i].R, -angle[i] * x);
  angle[5] = direction_of(x.x, x.y);
  return angle;
}

}  // namespace

int solve_by_elimination(const Loop& loop, std::vector<Seed>& seeds) {
  Equations equations;
  if (!write_equations(loop, equations)) return -1;
  const auto roots = find_roots(equations);
  Complex<double> tried[2 * kDegree];
  int count = 0, real = 0;
  for (int n = 0; n < roots.count; ++n) {
    const Complex<double> z = roots[n];
    if (std::isnan(z.norm2())) return -1;
    real += abs(z.norm2() - 1) < kReal;
    if (abs(z.norm2() - 1) < kNearlyReal) tried[count++] = z;
  }
  for (int first = 0; first < count; first += kLanes) {
    const auto at = [&](int l) { return tried[std::min(first + l, count - 1)]; };
    const Angle<Pack> root =
        direction_of(gather<Pack>([&](int l) { return at(l).re; }), gather<Pack>([&](int l) { return at(l).im; }));
    add_seeds(loop, back_substitute(loop, equations, root), lane_numbers() < Pack(count - first), seeds);
  }
  // A root that seems complex may be real if it only just is, or if it is in a crowd, which rounding splits further.
  const auto is_doubtful = [&](const Complex<double>& z) {
    const auto is_beside = [&](const Complex<double>& other) {
      return (other - z).norm2() < 4 * kNearlyReal * kNearlyReal;
    };
    const double off = abs(z.norm2() - 1);
    return off >= kReal && (off < 15 * kReal || std::count_if(tried, tried + count, is_beside) > 2);
  };
  const bool is_unclear = real % 2 || std::any_of(tried, tried + count, is_doubtful) || has_ring(roots);
  return roots.count < 0 || is_unclear ? -1 : real;
}

}  // namespace jw
