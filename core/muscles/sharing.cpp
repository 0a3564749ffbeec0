#include "muscles/sharing.hpp"

#include <algorithm>

#include "base/require.hpp"
#include "numerics/lanes.hpp"

namespace jw {

constexpr double kFlattest = 1e-7;  // The least curvature that a Newton step assumes, of the greatest.
constexpr int kMostRestarts = 4;

// With `split`, no variable is negative: one that may take either sign becomes two.
void Sharing::load(const double* matrix, const double* target, const double* lower, const double* upper, int columns,
                   bool split) {
  variables_.clear();
  const auto add = [&](int j, double sign, double from, double to) {
    variables_.push_back({j, sign, from, to, 0, 1, 0, 0, 0, false});
  };
  for (int j = 0; j < columns; ++j) {
    if (!split || lower[j] >= 0) {
      add(j, 1, lower[j], upper[j]);
    } else {
      add(j, -1, max(-upper[j], 0.0), -lower[j]);
      if (upper[j] > 0) add(j, 1, 0, upper[j]);
    }
  }
  columns_.resize(variables_.size() * m_), hessian_.resize(m_ * m_);
  for (auto* row_values : {&target_, &residual_, &size_, &direction_}) row_values->resize(m_);
  for (int i = 0; i < m_; ++i) {
    const double* const row = matrix + i * columns;
    double largest = 0;
    for (int j = 0; j < columns; ++j) largest = max(largest, abs(row[j]));
    const double scale = largest > 0 ? 1 / largest : 1;
    target_[i] = target[i] * scale;
    for (int k = 0; k < count_of(variables_); ++k) {
      columns_[k * m_ + i] = row[variables_[k].column] * variables_[k].sign * scale;
    }
  }
}

// Returns whether it is down to rounding. That counts as zero: no step can remove it from a row held at its bounds.
bool Sharing::find_residual(double tolerance) noexcept {
  for (int i = 0; i < m_; ++i) residual_[i] = target_[i], size_[i] = abs(target_[i]);
  const double* column = columns_.data();
  for (const Variable& v : variables_) {
    for (int i = 0; i < m_; ++i) residual_[i] -= column[i] * v.x, size_[i] += abs(column[i] * v.x);
    column += m_;
  }
  for (int i = 0; i < m_; ++i) {
    if (abs(residual_[i]) <= tolerance * (size_[i] + 0.1)) residual_[i] = 0;
  }
  return std::ranges::count(residual_, 0.0) == m_;
}

// Newton's direction for the multipliers. A trace of the variables that are at a bound keeps the matrix regular.
void Sharing::find_direction() noexcept {
  std::ranges::fill(hessian_, 0.0), std::ranges::fill(size_, 0.0);
  const double* column = columns_.data();
  for (const Variable& v : variables_) {
    const bool is_free = v.free >= v.lower && v.free <= v.upper;
    for (int i = 0; i < m_; ++i) {
      const double weighted = v.weight * column[i];
      size_[i] += weighted * column[i];
      for (int k = 0; k <= i && is_free && weighted != 0; ++k) hessian_[i * m_ + k] += weighted * column[k];
    }
    column += m_;
  }
  for (int i = 0; i < m_; ++i) {  // Cholesky, with the forward substitution. The diagonal holds inverses.
    double* const row = &hessian_[i * m_];
    double rest = residual_[i], diagonal = row[i];
    for (int k = 0; k < i; ++k) {
      for (int l = 0; l < k; ++l) row[k] -= row[l] * hessian_[k * m_ + l];
      row[k] *= hessian_[k * m_ + k];
      diagonal -= row[k] * row[k], rest -= row[k] * direction_[k];
    }
    row[i] = size_[i] > 0 ? 1 / sqrt(max(diagonal, 0.0) + 1e-13 * (row[i] > 0 ? row[i] : size_[i])) : 0;
    direction_[i] = rest * row[i];
  }
  for (int i = m_ - 1; i >= 0; --i) {
    direction_[i] *= hessian_[i * m_ + i];
    for (int k = 0; k < i; ++k) direction_[k] -= hessian_[i * m_ + k] * direction_[i];
  }
  column = columns_.data();
  for (Variable& v : variables_) {
    v.pull = 0;
    for (int i = 0; i < m_; ++i) v.pull += *column++ * direction_[i];
  }
}

// The slope of the dual function along the direction is piecewise linear, and falls. Returns where it is zero.
double Sharing::best_step() {
  double rise = 0;
  for (int i = 0; i < m_; ++i) rise += direction_[i] * residual_[i];
  const auto slope = [&](double step) {
    double sum = rise;
    for (const Variable& v : variables_) {
      sum -= v.pull * (std::clamp(v.free + step * v.weight * v.pull, v.lower, v.upper) - v.x);
    }
    return sum;
  };
  if (abs(slope(1)) <= 1e-3 * rise) return 1;
  events_.assign(1, 0.0);
  for (const Variable& v : variables_) {
    for (const double bound : {v.lower, v.upper}) {
      const double step = (bound - v.free) / (v.weight * v.pull);
      if (step > 0 && step < kInfinity) events_.push_back(step);
    }
  }
  std::ranges::sort(events_);
  const auto after = std::partition_point(events_.begin() + 1, events_.end(), [&](double at) { return slope(at) > 0; });
  const double from = after[-1], to = after == events_.end() ? 2 * from + 1 : *after;
  const double left = slope(from), fall = left - slope(to);
  return fall > 0 ? from + (to - from) * left / fall : from;
}

// Projects `free` on the feasible set, by Newton's method on the dual, with an exact line search.
bool Sharing::project() {
  for (int iteration = 0; iteration < 100 + 10 * m_; ++iteration) {
    for (Variable& v : variables_) v.x = std::clamp(v.free, v.lower, v.upper);
    if (find_residual(iteration < 30 + 2 * m_ ? 1e-12 : 1e-9)) return true;
    find_direction();
    const double step = best_step();
    if (!(step > 0 && step < 1e100)) break;
    for (Variable& v : variables_) v.free += step * v.weight * v.pull;
  }
  return false;
}

// Weights far apart would make the dual's matrix singular in rounding. So the rows are combined until each has its
// own heaviest variable (Gauss-Jordan elimination, pivoting by weight). The current point gives the new targets.
void Sharing::align_rows() {
  columns_ = loaded_;
  const int count = count_of(variables_);
  for (int row = 0; row < m_; ++row) {
    int at = -1;
    double heaviest = 0;
    for (int k = 0; k < count; ++k) {
      const Variable& v = variables_[k];
      const double weight = v.weight * (v.x > v.lower && v.x < v.upper ? 1 : 1e-30);
      for (int i = row; i < m_; ++i) {
        double& entry = columns_[k * m_ + i];
        if (abs(entry) < 1e-13) entry = 0;
        if (abs(entry) > 1e-10 && weight * entry * entry > heaviest) heaviest = weight * entry * entry, at = k * m_ + i;
      }
    }
    if (at < 0) {  // The other rows hold no variable that may move.
      for (int k = 0; k < count; ++k) std::fill_n(&columns_[k * m_ + row], m_ - row, 0.0);
      break;
    }
    for (int k = 0; k < count; ++k) std::swap(columns_[k * m_ + row], columns_[k * m_ + at % m_]);
    const double* const pivot = &columns_[at - at % m_];
    for (int i = 0; i < m_; ++i) direction_[i] = i == row ? 0 : pivot[i] / pivot[row];
    for (int k = 0; k < count; ++k) {
      double* const column = &columns_[k * m_];
      for (int i = 0; i < m_; ++i) column[i] -= direction_[i] * column[row];
    }
  }
  std::ranges::fill(target_, 0.0);
  for (int k = 0; k < count; ++k) {
    for (int i = 0; i < m_; ++i) target_[i] += columns_[k * m_ + i] * variables_[k].x;
  }
}

// Newton's method from a feasible point: each step is a weighted projection. With a high exponent the small terms
// vanish beside the large ones, so the large ones are settled first, and the rest are then solved on their own scale.
bool Sharing::descend(double exponent) {
  const double offset = exponent < 2 ? 1e-9 : 0;  // Keeps the curvature finite at zero.
  double p = 2, flattest = kFlattest;
  int restarts = 0;
  loaded_ = columns_;
  for (int iteration = 0; iteration < 2000; ++iteration) {
    p = min(exponent, 1.2 * p);
    double scale = 0;
    for (const Variable& v : variables_) scale = v.is_settled ? scale : max(scale, v.x);
    if (scale < 1e-9) return true;
    const auto gradient = [&](double x) { return std::pow(x / scale + offset, p - 1); };
    for (Variable& v : variables_) {
      v.previous = v.free = v.x, v.weight = 0;
      if (v.is_settled) continue;
      v.weight = scale / (p - 1) / max(std::pow(v.x / scale + offset, p - 2), flattest);
      v.free -= v.weight * gradient(v.x);
    }
    align_rows();
    if (!project()) {  // Try again from the same point, with weights that are more alike.
      for (Variable& v : variables_) v.x = v.previous;
      if ((flattest *= 100) <= 1) continue;
      // What is settled leaves the rest no room, to rounding. From another start that rounding falls otherwise.
      if (++restarts > kMostRestarts) return false;
      for (Variable& v : variables_) v.is_settled = false;
      p = 2, flattest = kFlattest;
      continue;
    }
    flattest = max(flattest / 2, kFlattest);

    const double notable = p < 2 ? 0 : scale * std::pow(1e-4, 1 / (p - 1));
    double slope = 0, curvature = 0;
    bool has_converged = p == exponent;
    for (const Variable& v : variables_) {
      if (v.is_settled) continue;
      const double change = v.x - v.previous;
      slope += gradient(v.previous) * change, curvature += change * change / v.weight;
      if (v.x >= notable && abs(change) > 1e-7 * v.x + 1e-9 * (1 + scale)) has_converged = false;
    }
    const auto overshoots = [&](double step) {
      double growth = 0;
      for (const Variable& v : variables_) {
        const double change = v.x - v.previous;
        if (!v.is_settled) growth += (gradient(v.previous + step * change) - gradient(v.previous)) * change;
      }
      return !(growth <= 1.5 * max(-slope, curvature));
    };
    double step = 1;
    while (!has_converged && step > 1e-12 && overshoots(step)) step /= 2;
    for (Variable& v : variables_) {
      v.x = std::clamp(v.x + (step - 1) * (v.x - v.previous), v.lower, v.upper);
      v.is_settled = v.is_settled || (has_converged && v.x >= notable);
    }
  }
  return false;
}

// Minimises the sum of the variables from a feasible point; or else the share of the residual that must remain.
double Sharing::solve_linear(bool for_feasibility) {
  const int count = count_of(variables_), n = count + 1;
  linear_.assign((m_ + 4) * n, 0.0);
  double *const x = linear_.data(), *const lower = x + n, *const upper = lower + n, *const cost = upper + n;
  double* const matrix = cost + n;
  if (for_feasibility) {
    for (Variable& v : variables_) v.x = std::clamp(0.0, v.lower, v.upper);
    find_residual(0);
    x[count] = upper[count] = cost[count] = 1;
    for (int i = 0; i < m_; ++i) matrix[i * n + count] = residual_[i];
  }
  for (int k = 0; k < count; ++k) {
    x[k] = variables_[k].x, lower[k] = variables_[k].lower, upper[k] = variables_[k].upper;
    cost[k] = for_feasibility ? 0 : 1;
    for (int i = 0; i < m_; ++i) matrix[i * n + k] = columns_[k * m_ + i];
  }
  simplex_.reset(matrix, m_, n);
  const double least = simplex_.minimise(cost, lower, upper, x);
  for (int k = 0; k < count; ++k) variables_[k].x = std::clamp(x[k], lower[k], upper[k]);
  return least;
}

SharingStatus Sharing::solve(const double* matrix, const double* target, const double* lower, const double* upper,
                             int rows, int columns, double exponent, double* x) {
  std::fill_n(x, columns, kNaN);
  const auto is_finite = [](double value) { return std::isfinite(value); };
  bool is_known =
      std::all_of(matrix, matrix + rows * columns, is_finite) && std::all_of(target, target + rows, is_finite);
  for (int j = 0; j < columns; ++j) is_known = is_known && lower[j] <= upper[j];
  if (!is_known) return SharingStatus::kUnknown;
  m_ = rows;
  load(matrix, target, lower, upper, columns, exponent != 2);
  if (!project()) return solve_linear(true) > 0 ? SharingStatus::kInfeasible : SharingStatus::kNotConverged;
  if (exponent != 2 && !(exponent == 1 ? std::isfinite(solve_linear(false)) : descend(exponent))) {
    return SharingStatus::kNotConverged;
  }
  std::fill_n(x, columns, 0.0);
  for (const Variable& v : variables_) x[v.column] += v.sign * v.x;
  return SharingStatus::kSolved;
}

}  // namespace jw
