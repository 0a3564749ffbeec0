#include "robot/pace.hpp"

#include <algorithm>

#include "base/interrupt.hpp"

namespace jw {
namespace {

constexpr int kMostIterations = 200;
constexpr double kGap = 3e-4;       // Of the duration.
constexpr double kResidual = 1e-5;  // Of a limit.

double sum(const Pack& a) { return lane(a, 0) + lane(a, 1) + lane(a, 2) + lane(a, 3); }
double widest_lane(const Pack& a) { return max(max(lane(a, 0), lane(a, 1)), max(lane(a, 2), lane(a, 3))); }

// A symmetric matrix with five bands: row i holds entries (i, i), (i, i + 1) and (i, i + 2).
using Bands = std::vector<std::array<double, 3>>;

// In place: the reciprocal of D, and the two bands of L^T.
void factorise(Bands& m) {
  for (std::size_t i = 0; i + 2 < m.size(); ++i) {
    const double inverse = 1 / m[i][0], first = m[i][1] * inverse, second = m[i][2] * inverse;
    m[i + 1][0] -= first * m[i][1];
    m[i + 1][1] -= first * m[i][2];
    m[i + 2][0] -= second * m[i][2];
    m[i] = {inverse, first, second};
  }
}

// Both have two spare rows of zeros at the end.
void substitute(const Bands& m, std::vector<double>& x) {
  for (std::size_t i = 0; i + 2 < m.size(); ++i) x[i + 1] -= m[i][1] * x[i], x[i + 2] -= m[i][2] * x[i];
  for (std::size_t i = m.size() - 2; i-- > 0;) x[i] = x[i] * m[i][0] - m[i][1] * x[i + 1] - m[i][2] * x[i + 2];
}

// Four rows g . c + slack = 1 + residual, with their multipliers and the steps of both.
struct Block {
  std::array<Pack, 3> g;
  Pack slack, dual, residual, inverse_slack, d_slack, d_dual;

  JW_INLINE Pack times(const double* c) const { return g[0] * c[0] + g[1] * c[1] + g[2] * c[2]; }
};

// x' <= height - fall x, or its mirror image.
struct Line {
  double height, fall;
  double at(double x) const { return height - fall * x; }
};

}  // namespace

PaceProblem::PaceProblem(std::size_t spans, double step, double most) : spans_(spans), step_(step), most_(most) {}

PaceProblem::Basis PaceProblem::basis(double time) const noexcept {
  const double place = min(max(time / step_, 0.0), double(spans_));
  const std::size_t span = std::min(std::size_t(place), spans_ - 1);
  const double t = place - span, u = 1 - t;
  return {span, {u * u / 2, 0.5 + t * u, t * t / 2}, {-u / step_, (u - t) / step_, t / step_}};
}

void PaceProblem::push(const Basis& at, double by_pace, double by_slope, double by_bend) {
  if (filled_ == kLanes || rows_.back().span != at.span) rows_.push_back({at.span, {}}), filled_ = 0;
  for (int k = 0; k < 3; ++k) {
    rows_.back().g[k][filled_] = by_pace * at.value[k] + by_slope * at.slope[k] + by_bend * (k == 1 ? -2 : 1);
  }
  ++filled_;
}

void PaceProblem::add(std::span<const double> times, const double* caps, std::span<const PaceLimits> limits) {
  std::size_t width = 0;
  for (const PaceLimits& limit : limits) width += limit.width;
  std::vector<Line> ceilings(width), floors(width);
  for (std::size_t n = 0; n < times.size(); ++n) {
    double cap = min(caps[n], most_);
    std::size_t count = 0;
    for (const PaceLimits& limit : limits) {
      for (std::size_t i = n * limit.width; i < (n + 1) * limit.width; ++i) {
        const double p = limit.by_pace[i], r = limit.by_slope[i], above = limit.above[i], below = limit.below[i];
        if (abs(r) <= 1e-9 * step_ * abs(p)) {
          if (p != 0) cap = min(cap, (p > 0 ? above : below) / abs(p));
          continue;
        }
        const double inverse = 1 / r, size = abs(inverse);
        ceilings[count] = {(r > 0 ? above : below) * size, p * inverse};
        floors[count++] = {(r > 0 ? below : above) * size, -p * inverse};
      }
    }
    const Basis at = basis(times[n]);
    if (cap < most_) push(at, 1 / cap, 0);
    for (const double sign : {1.0, -1.0}) {
      const std::span<const Line> lines((sign > 0 ? ceilings : floors).data(), count);
      Line first{kInfinity, 0}, last = first;  // The lowest at x = 0, and at the cap.
      for (const Line& line : lines) {
        if (line.height < first.height) first = line;
        if (line.at(cap) < last.at(cap)) last = line;
      }
      if (first.height == kInfinity) continue;
      const auto keep = [&](const Line& line) { push(at, line.fall / line.height, sign / line.height); };
      keep(first);
      if (!(last.fall > first.fall)) continue;
      keep(last);
      const double corner = (last.height - first.height) / (last.fall - first.fall);
      const double level = min(first.at(corner), last.at(corner));
      for (const Line& line : lines) {
        if (first.fall < line.fall && line.fall < last.fall && line.at(corner) < level) keep(line);
      }
    }
  }
}

// The new jerk is sqrt(x) (jerk x + 3/2 a x' + 1/2 v x''). The tangent 3/2 - x/2 lies below 1 / sqrt(x), so the
// linear form errs on the safe side.
void PaceProblem::add_jerk(std::span<const double> times, const double* v, const double* a, const double* jerk,
                           std::size_t width) {
  for (std::size_t n = 0; n < times.size(); ++n) {
    const Basis at = basis(times[n]);
    for (std::size_t i = n * width; i < (n + 1) * width; ++i) {
      if (v[i] == 0 && a[i] == 0 && jerk[i] == 0) continue;
      for (const double sign : {1.0, -1.0}) {
        push(at, (2 * sign * jerk[i] + 1) / 3, sign * a[i], sign * v[i] / (3 * step_ * step_));
      }
    }
  }
}

void PaceProblem::solve(double* c) {
  const std::size_t size = spans_ + 2;
  for (std::size_t i = 0; i < size; ++i) {
    Basis alone{std::min(i, spans_ - 1), {}, {}};
    alone.value[i - alone.span] = 1;
    push(alone, 1 / most_, 0);
  }
  std::fill(c, c + size, 0.8);

  std::vector<std::size_t> starts(spans_ + 1, 0);  // Of each span's blocks.
  for (const Rows& rows : rows_) ++starts[rows.span + 1];
  for (std::size_t i = 0; i < spans_; ++i) starts[i + 1] += starts[i];
  std::vector<Block> blocks(rows_.size());
  std::vector<std::size_t> next = starts;
  const double count = double(kLanes * blocks.size());
  double residual = 0;
  for (const Rows& rows : rows_) {
    Block& b = blocks[next[rows.span]++];
    for (int k = 0; k < 3; ++k) b.g[k] = gather<Pack>([&](int l) { return rows.g[k][l]; });
    const Pack room = Pack(1.0) - b.times(c);
    b.slack = max(abs(room), Pack(0.3));
    b.residual = b.slack - room;
    b.dual = Pack(0.5 * size / count) / b.slack;
    b.d_slack = b.d_dual = 0.0;
    residual = max(residual, widest_lane(b.residual));
  }
  rows_ = {}, filled_ = kLanes;
  const auto blocks_of = [&](std::size_t i) { return std::span(blocks).subspan(starts[i], starts[i + 1] - starts[i]); };

  // The duration falls with c at the rate `pull`. `price` follows it as a variable of its own, which keeps Newton's
  // method from overshooting towards c = 0.
  std::vector<double> pull(size), price(size, 0.7), step(size + 2), base(size + 2), centring(size + 2);
  Bands matrix(size + 2);
  double length = 0;
  for (int iteration = 0; iteration < kMostIterations; ++iteration) {
    checkpoint();
    double duration = 0, imbalance = 0;
    for (std::size_t i = 0; i < size; ++i) {
      const double weight = std::min(std::min(i, size - 1 - i) * 4 + 1, std::size_t(6)) / 6.0;  // The basis' integral.
      const double time = weight / sqrt(c[i]);
      duration += time;
      base[i] = pull[i] = time / (2 * c[i]);
      imbalance += abs(pull[i] - price[i]) * c[i];
      matrix[i] = {1.5 * price[i] / c[i], 0, 0};
      centring[i] = 0;
    }
    Pack gaps = 0.0;
    for (std::size_t i = 0; i < spans_; ++i) {
      Pack m00 = 0.0, m01 = 0.0, m02 = 0.0, m11 = 0.0, m12 = 0.0, m22 = 0.0, r0 = 0.0, r1 = 0.0, r2 = 0.0;
      for (Block& b : blocks_of(i)) {
        b.slack += b.d_slack * length, b.dual += b.d_dual * length, b.residual *= 1 - length;
        b.inverse_slack = Pack(1.0) / b.slack;
        gaps += b.slack * b.dual;
        const Pack d = b.dual * b.inverse_slack, d0 = d * b.g[0], d1 = d * b.g[1], d2 = d * b.g[2];
        m00 += d0 * b.g[0], m01 += d0 * b.g[1], m02 += d0 * b.g[2];
        m11 += d1 * b.g[1], m12 += d1 * b.g[2], m22 += d2 * b.g[2];
        r0 += d0 * b.residual, r1 += d1 * b.residual, r2 += d2 * b.residual;
      }
      matrix[i][0] += sum(m00), matrix[i][1] += sum(m01), matrix[i][2] += sum(m02);
      matrix[i + 1][0] += sum(m11), matrix[i + 1][1] += sum(m12), matrix[i + 2][0] += sum(m22);
      base[i] -= sum(r0), base[i + 1] -= sum(r1), base[i + 2] -= sum(r2);
    }
    const double gap = sum(gaps);
    if (gap < kGap * duration && imbalance < 10 * kGap * duration && residual < kResidual) return;

    // The predictor aims at no gap at all. How far it gets sets the corrector's aim.
    factorise(matrix);
    step = base;
    substitute(matrix, step);
    Pack shrink = 1.0, crossed = 0.0;
    for (std::size_t i = 0; i < spans_; ++i) {
      std::array<Pack, 3> second{0.0, 0.0, 0.0}, centre = second;
      for (Block& b : blocks_of(i)) {
        const Pack fall = (b.residual + b.times(&step[i])) * b.inverse_slack;  // -d_slack / slack = 1 + d_dual / dual
        shrink = max(shrink, max(fall, Pack(1.0) - fall));
        b.d_dual = b.dual * fall * (Pack(1.0) - fall);  // For now: d_slack d_dual / slack.
        crossed += b.d_dual * b.slack;
        for (int k = 0; k < 3; ++k) second[k] += b.g[k] * b.d_dual, centre[k] += b.g[k] * b.inverse_slack;
      }
      for (int k = 0; k < 3; ++k) base[i + k] += sum(second[k]), centring[i + k] += sum(centre[k]);
    }
    const double reach = 1 / widest_lane(shrink),
                 left = std::clamp(1 - reach + reach * reach * sum(crossed) / gap, 0.0, 1.0);
    const double aim = max(left * left * left * gap, 0.1 * kGap * duration) / count;
    for (std::size_t i = 0; i < size; ++i) step[i] = base[i] - aim * centring[i];
    substitute(matrix, step);
    shrink = 0.0;
    for (std::size_t i = 0; i < spans_; ++i) {
      for (Block& b : blocks_of(i)) {
        b.d_slack = -(b.residual + b.times(&step[i]));
        b.d_dual = (Pack(aim) - b.dual * b.d_slack) * b.inverse_slack - b.dual - b.d_dual;
        shrink = max(shrink, max(-b.d_slack * b.inverse_slack, -b.d_dual / b.dual));
      }
    }
    double most = widest_lane(shrink) / 0.99;
    for (std::size_t i = 0; i < size; ++i) {
      pull[i] -= price[i] * (1 + 1.5 * step[i] / c[i]);  // Now the step of the price.
      most = max(most, max(-step[i] / c[i], -pull[i] / price[i]) / 0.9);
    }
    length = 1 / max(most, 1.0);
    if (!std::ranges::all_of(step, [](double x) { return std::isfinite(x); })) return;
    for (std::size_t i = 0; i < size; ++i) c[i] += length * step[i], price[i] += length * pull[i];
    residual *= 1 - length;
  }
}

}  // namespace jw
