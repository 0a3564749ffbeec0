#include "muscles/simplex.hpp"

#include <algorithm>

#include "numerics/lanes.hpp"

namespace jw {
namespace {

constexpr double kNegligible = 1e-10;  // As a pivot or a reduced cost, in rows whose largest entry starts at 1.
constexpr double kTie = 1e-12;

}  // namespace

void LinearProgram::pivot(std::vector<double>& tableau, int rows, int row, int column) const noexcept {
  double* const own = &tableau[row * columns_];
  const double inverse = 1 / own[column];
  for (int j = 0; j < columns_; ++j) own[j] *= inverse;
  own[column] = 1;
  for (int i = 0; i < rows; ++i) {
    double* const other = &tableau[i * columns_];
    if (const double factor = other[column]; i != row && factor != 0) {
      for (int j = 0; j < columns_; ++j) other[j] -= factor * own[j];
    }
  }
}

void LinearProgram::reset(const double* matrix, int rows, int columns) {
  columns_ = columns;
  reduced_.assign(matrix, matrix + rows * columns);
  const auto by_size = [](double a, double b) { return abs(a) < abs(b); };
  const auto row_at = [&](int i) { return reduced_.begin() + i * columns; };
  for (int i = 0; i < rows && columns; ++i) {
    const double largest = abs(*std::max_element(row_at(i), row_at(i + 1), by_size));
    std::for_each(row_at(i), row_at(i + 1), [&](double& entry) { entry /= largest > 0 ? largest : 1; });
  }
  first_basis_.clear();
  for (rank_ = 0; rank_ < std::min(rows, columns); ++rank_) {  // Gauss-Jordan elimination, with full pivoting.
    const auto at = static_cast<int>(std::max_element(row_at(rank_), row_at(rows), by_size) - row_at(0));
    if (!(abs(reduced_[at]) > kNegligible)) break;
    if (at / columns != rank_) std::swap_ranges(row_at(rank_), row_at(rank_ + 1), row_at(at / columns));
    pivot(reduced_, rows, rank_, at % columns);
    first_basis_.push_back(at % columns);
  }
  reduced_.resize((rank_ + 1) * columns);
}

double LinearProgram::minimise(const double* cost, const double* lower, const double* upper, double* x) {
  const int n = columns_;
  tableau_ = reduced_, basis_ = first_basis_;
  double* const gain = tableau_.data() + rank_ * n;
  std::copy_n(cost, n, gain);
  for (int i = 0; i < rank_; ++i) {
    for (int j = 0; j < n && cost[basis_[i]] != 0; ++j) gain[j] -= cost[basis_[i]] * tableau_[i * n + j];
  }
  for (int iteration = 0; iteration < 100 * (n + 1); ++iteration) {
    const bool by_index = iteration > 10 * n;  // Bland's rule, which cannot cycle.
    int entering = -1;
    double steepest = kNegligible;
    for (int j = 0; j < n && !(by_index && entering >= 0); ++j) {
      if (abs(gain[j]) > steepest && (gain[j] < 0 ? x[j] < upper[j] : x[j] > lower[j])) {
        entering = j, steepest = abs(gain[j]);
      }
    }
    if (entering < 0) {
      double value = 0;
      for (int j = 0; j < n; ++j) value += cost[j] * x[j];
      return value;
    }
    const double sense = gain[entering] < 0 ? 1 : -1;
    const auto rate = [&](int i) { return -sense * tableau_[i * n + entering]; };
    double bound = sense > 0 ? upper[entering] : lower[entering], step = abs(bound - x[entering]);
    int leaving = -1;
    for (int i = 0; i < rank_; ++i) {
      if (!(abs(rate(i)) > kNegligible)) continue;
      const double limit = rate(i) > 0 ? upper[basis_[i]] : lower[basis_[i]];
      const double room = max((limit - x[basis_[i]]) / rate(i), 0.0);
      const bool wins_tie = leaving >= 0 && room < step + kTie &&
                            (by_index ? basis_[i] < basis_[leaving] : abs(rate(i)) > abs(rate(leaving)));
      if (room < step - kTie || wins_tie) step = room, leaving = i, bound = limit;
    }
    if (step == kInfinity) return -kInfinity;
    x[entering] += sense * step;
    for (int i = 0; i < rank_; ++i) x[basis_[i]] += rate(i) * step;
    x[leaving < 0 ? entering : basis_[leaving]] = bound;
    if (leaving >= 0) pivot(tableau_, rank_ + 1, leaving, entering), basis_[leaving] = entering;
  }
  return kNaN;
}

void LinearProgram::find_ranges(const double* start, const double* lower, const double* upper, double* least,
                                double* greatest) {
  const int n = columns_;
  std::copy_n(start, n, least), std::copy_n(start, n, greatest);
  cost_.assign(n, 0.0);
  for (int j = 0; j < n; ++j) {
    for (const double sense : {1.0, -1.0}) {
      double& end = sense > 0 ? least[j] : greatest[j];
      if (end == (sense > 0 ? lower[j] : upper[j])) continue;  // An earlier programme has been there.
      point_.assign(start, start + n);
      cost_[j] = sense;
      end = std::clamp(sense * minimise(cost_.data(), lower, upper, point_.data()), lower[j], upper[j]);
      cost_[j] = 0;
      for (int k = j + 1; k < n; ++k) {
        if (point_[k] == lower[k]) least[k] = lower[k];
        if (point_[k] == upper[k]) greatest[k] = upper[k];
      }
    }
  }
}

}  // namespace jw
