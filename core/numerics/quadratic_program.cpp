#include "numerics/quadratic_program.hpp"

#include <algorithm>

namespace jw {
namespace {

constexpr double kViolated = 1e-12;   // Times 1 + |the constraint's value|.
constexpr double kDependent = 1e-20;  // The squared sine of a normal's angle to the active ones.

}  // namespace

QuadraticProgram::QuadraticProgram(int n)
    : n_(n), L_(n * n), reciprocal_(n), Q_(n * n), R_(n * n), normal_(n), across_(n), along_(n), dual_(n) {
  active_.reserve(n);
}

// From the last row up: where children follow their parents, a tree's zeros then stay zero, and cost nothing.
void QuadraticProgram::factor() noexcept {
  for (int k = n_ - 1; k >= 0; --k) {
    double* const row = &L_[k * n_];
    const double scale = reciprocal_[k] = 1 / sqrt(max(row[k], 1e-30));
    for (int i = 0; i < k; ++i) row[i] *= scale;
    for (int i = 0; i < k; ++i) {
      if (row[i] != 0) add_scaled(&L_[i * n_], row, -row[i], i + 1);
    }
  }
}

void QuadraticProgram::solve_transposed(double* b) const noexcept {
  for (int k = n_ - 1; k >= 0; --k) {
    if (b[k] != 0) add_scaled(b, &L_[k * n_], -(b[k] *= reciprocal_[k]), k);
  }
}

void QuadraticProgram::solve_factor(double* b) const noexcept {
  for (int k = 0; k < n_; ++k) b[k] = (b[k] - inner(&L_[k * n_], b, k)) * reciprocal_[k];
}

bool QuadraticProgram::project(Constraints& constraints, double* x) noexcept {
  const int count = n_ + constraints.rows;
  // What rounding may leave of a constraint that the active ones imply.
  const double noise = 1e-9 + 1e-13 * largest({x, x + n_});
  std::fill_n(constraints.is_settled.begin(), count, 0);
  active_.clear();
  bool is_solved = false;
  for (int round = 0; round < 20 + 10 * count; ++round) {
    int worst = -1;
    double shortfall = 0;  // Negative above an upper limit.
    for (int i = 0; i < count; ++i) {
      if (constraints.is_settled[i]) continue;
      const double value = i < n_ ? x[i] : inner(constraints.row(i - n_), x, n_);
      const double gap = min(max(value, constraints.lower[i]), constraints.upper[i]) - value;
      if (abs(gap) > max(abs(shortfall), kViolated * (1 + abs(value)))) worst = i, shortfall = gap;
    }
    is_solved = worst < 0;
    if (is_solved || !enforce(constraints, worst, shortfall, noise, x)) break;
    constraints.is_settled[worst] = 1;
  }
  for (int i = 0; i < n_; ++i) {
    if (!std::isfinite(x[i])) x[i] = 0, is_solved = false;
    x[i] = min(max(x[i], constraints.lower[i]), constraints.upper[i]);
  }
  return is_solved;
}

// Makes a violated constraint active, releasing those whose multipliers reach zero on the way.
bool QuadraticProgram::enforce(Constraints& constraints, int index, double shortfall, double noise,
                               double* x) noexcept {
  const double sign = shortfall > 0 ? 1 : -1;
  for (int i = 0; i < n_; ++i) normal_[i] = sign * (index < n_ ? i == index : constraints.row(index - n_)[i]);
  solve_transposed(normal_.data());
  double gap = abs(shortfall), multiplier = 0;
  for (;;) {
    const int k = count_of(active_);
    const double across2 = split_normal();
    if (across2 == 0 && multiplier == 0 && gap <= noise) return true;

    dual_ = along_;
    int blocking = -1;
    double length = across2 > 0 ? gap / across2 : kInfinity;
    for (int j = k - 1; j >= 0; --j) {
      dual_[j] /= R_[j * n_ + j];
      add_scaled(dual_.data(), &R_[j * n_], -dual_[j], j);
      if (dual_[j] > 0 && active_[j].multiplier < length * dual_[j]) {
        length = max(active_[j].multiplier, 0.0) / dual_[j], blocking = j;
      }
    }
    if (!(length < kInfinity)) return false;
    for (int j = 0; j < k; ++j) active_[j].multiplier -= length * dual_[j];
    multiplier += length, gap -= length * across2;
    if (blocking < 0) {
      std::copy_n(along_.begin(), k, &R_[k * n_]);
      const double scale = 1 / (R_[k * n_ + k] = sqrt(across2));
      for (int i = 0; i < n_; ++i) Q_[k * n_ + i] = across_[i] * scale;
    }
    if (across2 > 0) solve_factor(across_.data()), add_scaled(x, across_.data(), length, n_);
    if (blocking < 0) {
      active_.push_back({index, multiplier});
      return true;
    }
    release(blocking);
    std::fill_n(constraints.is_settled.begin(), n_ + constraints.rows, 0);
    for (const Active& held : active_) constraints.is_settled[held.constraint] = 1;
  }
}

// normal = Q along + across, by Gram-Schmidt. Returns |across|^2, or 0 if that is only rounding.
double QuadraticProgram::split_normal() noexcept {
  const int k = count_of(active_);
  across_ = normal_;
  std::fill_n(along_.begin(), k, 0.0);
  const double whole = inner(normal_.data(), normal_.data(), n_);
  double left = whole;
  // A second pass restores what cancellation took from the first.
  for (int pass = 0; pass < 2 && (pass == 0 || left < 0.01 * whole); ++pass) {
    for (int j = 0; j < k; ++j) {
      const double part = inner(&Q_[j * n_], across_.data(), n_);
      add_scaled(across_.data(), &Q_[j * n_], -part, n_);
      along_[j] += part;
    }
    left = inner(across_.data(), across_.data(), n_);
  }
  return k < n_ && left > kDependent * whole ? left : 0;
}

// Removes a column of R, and makes the rest triangular again by Givens rotations.
void QuadraticProgram::release(int position) noexcept {
  active_.erase(active_.begin() + position);
  const int k = count_of(active_);
  for (int j = position; j < k; ++j) std::copy_n(&R_[(j + 1) * n_], j + 2, &R_[j * n_]);
  for (int j = position; j < k; ++j) {
    const double a = R_[j * n_ + j], b = R_[j * n_ + j + 1], length = sqrt(a * a + b * b);
    const auto rotate = [cos = a / length, sin = b / length](double& first, double& second) {
      const double turned = cos * first + sin * second;
      second = cos * second - sin * first, first = turned;
    };
    for (int c = j; c < k; ++c) rotate(R_[c * n_ + j], R_[c * n_ + j + 1]);
    for (int i = 0; i < n_; ++i) rotate(Q_[j * n_ + i], Q_[(j + 1) * n_ + i]);
  }
}

}  // namespace jw
