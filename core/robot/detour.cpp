#include "robot/detour.hpp"

#include <bit>

#include "base/interrupt.hpp"

namespace jw {
namespace {

using Joints = DetourProblem::Pose;

constexpr double kStride = 0.8;    // rad: the longest new branch
constexpr double kSpacing = 0.08;  // rad, between the samples of an edge
constexpr int kShortcuts = 20;     // That are tried.
constexpr double kWorth = 0.02;    // Of the way's length: a smaller gain is not worth another corner.

double span_of(const Joints& a, const Joints& b) noexcept {
  double sum = 0;
  for (std::size_t i = 0; i < a.size(); ++i) sum += (a[i] - b[i]) * (a[i] - b[i]);
  return std::sqrt(sum);
}

Joints blend(Joints a, const Joints& b, double share) {
  for (std::size_t i = 0; i < a.size(); ++i) a[i] += share * (b[i] - a[i]);
  return a;
}

// SplitMix64, which gives the same numbers with every compiler.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : state_(seed) {}
  double uniform() noexcept {
    std::uint64_t z = state_ += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9, z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return static_cast<double>((z ^ z >> 31) >> 11) * 0x1p-53;
  }
  int below(int count) noexcept { return static_cast<int>(uniform() * count); }

 private:
  std::uint64_t state_;
};

class Branches {
 public:
  struct Tip {
    Joints q;
    int parent;
    bool is_proved, is_cut = false;  // The first of the edge from its parent.
  };

  explicit Branches(const std::vector<Joints>& roots) : columns_(roots[0].size()) {
    for (const Joints& root : roots) add(root, -1);
  }
  int add(const Joints& q, int parent) {
    tips.push_back({q, parent, parent < 0});
    for (std::size_t i = 0; i < q.size(); ++i) columns_[i].push_back(static_cast<float>(q[i]));
    return count_of(tips) - 1;
  }
  int nearest(const Joints& q) {
    squares_.assign(tips.size(), 0);
    for (std::size_t i = 0; i < q.size(); ++i) {
      const float to = static_cast<float>(q[i]), *column = columns_[i].data();
      for (std::size_t n = 0; n < squares_.size(); ++n) squares_[n] += (column[n] - to) * (column[n] - to);
    }
    return static_cast<int>(std::ranges::min_element(squares_) - squares_.begin());
  }
  // With all that grew from it.
  void cut(int first) {
    for (int n = first; n < count_of(tips); ++n) {
      if (n == first || (tips[n].parent >= 0 && tips[tips[n].parent].is_cut)) {
        tips[n].is_cut = true, columns_[0][n] = 1e18f;
      }
    }
  }
  std::vector<int> from_root(int tip) const {
    std::vector<int> line;
    for (; tip >= 0; tip = tips[tip].parent) line.insert(line.begin(), tip);
    return line;
  }

  std::vector<Tip> tips;

 private:
  std::vector<std::vector<float>> columns_;  // By joint, so that the search for the nearest runs in vector lanes.
  std::vector<float> squares_;
};

class Searcher {
 public:
  Searcher(const CollisionScene& scene, const DetourProblem& problem)
      : scene_(scene), problem_(problem), dice_(problem.seed), q_(problem.low.size()) {
    state_.resize(scene.tree), work_.bind(scene), sweep_.bind(scene);
  }

  std::optional<Detour> run() {
    Branches trees[2] = {Branches(problem_.starts), Branches(problem_.goals)};
    for (int attempt = 0; attempt < problem_.attempts; ++attempt) {
      if (attempt % 16 == 0) checkpoint();
      // The smaller tree is the one that is hemmed in, and gets most turns.
      const int side = attempt % 8 == 7 ? dice_.below(2) : trees[1].tips.size() <= trees[0].tips.size();
      int tips[2];
      if ((tips[side] = grow(trees[side])) < 0) continue;
      if ((tips[1 - side] = reach(trees[1 - side], trees[side].tips[tips[side]].q)) < 0) continue;
      const auto out = trees[0].from_root(tips[0]), back = trees[1].from_root(tips[1]);
      std::vector<Joints> way;
      for (const int tip : out) way.push_back(trees[0].tips[tip].q);
      for (auto tip = back.rbegin() + 1; tip != back.rend(); ++tip) way.push_back(trees[1].tips[*tip].q);
      if (!shorten_in_hope(way)) {
        if (!prove(trees[0], tips[0]) || !prove(trees[1], tips[1])) continue;
        shorten(way, [&](const Joints& a, const Joints& b) {
          return seems_free(a, b, 3 * spacing_) && is_free(a, b) && allows(a) && allows(b);
        });
      }
      return Detour{out[0], back[0], way};
    }
    return std::nullopt;
  }

 private:
  bool collides(const Joints& a, const Joints& b, double share) noexcept {
    for (std::size_t i = 0; i < q_.size(); ++i) q_[i] = a[i] + share * (b[i] - a[i]);
    place_all(scene_.tree, state_, q_.data());
    work_.place(state_);
    return work_.collides(problem_.margin + 4 * kSweepTolerance, likeliest_);
  }

  // The far end first, and then ever finer.
  bool seems_free(const Joints& a, const Joints& b, double spacing) noexcept {
    const auto count = static_cast<unsigned>(min(span_of(a, b) / spacing, 1e4)) + 1;
    if (collides(a, b, 1)) return false;
    for (unsigned gap = std::bit_floor(count); gap > 0; gap /= 2) {
      for (unsigned n = gap; n < count; n += 2 * gap) {
        if (collides(a, b, double(n) / count)) return false;
      }
    }
    return true;
  }

  bool is_free(const Joints& a, const Joints& b) {
    for (std::size_t i = 0; i < q_.size(); ++i) q_[i] = b[i] - a[i];
    return sweep_.check(a.data(), q_.data(), problem_.margin, {}, checkpoint).pair < 0;
  }

  // Asking is slow, so branches are asked about only once one was refused.
  bool allows(const Joints& q) {
    const bool is_allowed = !problem_.allows || problem_.allows(q);
    is_wary_ |= !is_allowed;
    return is_allowed;
  }

  int extend(Branches& tree, int from, const Joints& towards) {
    const Joints& start = tree.tips[from].q;
    const double span = span_of(start, towards);
    const Joints end = span > kStride ? blend(start, towards, kStride / span) : towards;
    return seems_free(start, end, spacing_) && (!is_wary_ || allows(end)) ? tree.add(end, from) : -1;
  }

  // Half of the aims lie anywhere, and half near the tree, at several scales, which finds the way out of a pocket.
  int grow(Branches& tree) {
    Joints aim = tree.tips[dice_.below(count_of(tree.tips))].q;
    const double scale = dice_.below(2) ? std::ldexp(1.5, -dice_.below(4)) : 0;
    for (std::size_t i = 0; i < aim.size(); ++i) {
      const double low = scale ? max(problem_.low[i], aim[i] - scale) : problem_.low[i];
      aim[i] = low + dice_.uniform() * ((scale ? min(problem_.high[i], aim[i] + scale) : problem_.high[i]) - low);
    }
    return extend(tree, tree.nearest(aim), aim);
  }

  int reach(Branches& tree, const Joints& aim) {
    int tip = tree.nearest(aim);
    do tip = extend(tree, tip, aim);
    while (tip >= 0 && tree.tips[tip].q != aim);
    return tip;
  }

  bool prove(Branches& tree, int last) {
    for (const int n : tree.from_root(last)) {
      auto& tip = tree.tips[n];
      if (tip.is_proved || (tip.is_proved = is_free(tree.tips[tip.parent].q, tip.q) && allows(tip.q))) continue;
      tree.cut(n);
      spacing_ = max(0.9 * spacing_, kSpacing / 8);  // There are thin things about.
      return false;
    }
    return true;
  }

  // By samples alone, with one proof at the end. If that fails, the way is left as it was.
  bool shorten_in_hope(std::vector<Joints>& way) {
    for (double spacing = spacing_; hopes_ > 0; spacing /= 2, --hopes_) {
      std::vector<Joints> shorter = way;
      shorten(shorter, [&](const Joints& a, const Joints& b) { return seems_free(a, b, spacing); });
      std::size_t n = 1;
      while (n < shorter.size() && is_free(shorter[n - 1], shorter[n]) &&
             (n + 1 == shorter.size() || allows(shorter[n])))
        ++n;
      if (n == shorter.size()) return way = shorter, true;
    }
    return false;
  }

  template <class Joins>
  void drop_needless(std::vector<Joints>& way, const Joins& joins) {
    for (int first = 0; first + 2 < count_of(way); ++first) {
      for (int last = count_of(way) - 1; last > first + 1; --last) {
        if (!joins(way[first], way[last])) continue;
        way.erase(way.begin() + first + 1, way.begin() + last);
        break;
      }
    }
  }

  template <class Joins>
  void shorten(std::vector<Joints>& way, const Joins& joins) {
    drop_needless(way, joins);
    for (int attempt = 0; attempt < kShortcuts && way.size() > 2; ++attempt) {
      std::vector<double> along{0};
      for (std::size_t n = 1; n < way.size(); ++n) along.push_back(along.back() + span_of(way[n - 1], way[n]));
      double cuts[2] = {dice_.uniform() * along.back(), dice_.uniform() * along.back()};
      if (cuts[0] > cuts[1]) std::swap(cuts[0], cuts[1]);
      Joints ends[2];
      std::ptrdiff_t after[2];
      for (int end = 0; end < 2; ++end) {
        const auto n = after[end] = std::upper_bound(along.begin(), along.end() - 1, cuts[end]) - along.begin();
        ends[end] = blend(way[n - 1], way[n], (cuts[end] - along[n - 1]) / max(along[n] - along[n - 1], 1e-300));
      }
      if (!(cuts[1] - cuts[0] - span_of(ends[0], ends[1]) > kWorth * along.back())) continue;
      if (!joins(ends[0], ends[1])) continue;
      way.insert(way.erase(way.begin() + after[0], way.begin() + after[1]), ends, ends + 2);
    }
    drop_needless(way, joins);
  }

  const CollisionScene& scene_;
  const DetourProblem& problem_;
  Dice dice_;
  State<double> state_;
  CollisionWork work_;
  Sweep sweep_;
  Joints q_;
  double spacing_ = kSpacing;
  int likeliest_ = 0, hopes_ = 2;
  bool is_wary_ = false;
};

}  // namespace

std::optional<Detour> search_detour(const CollisionScene& scene, const DetourProblem& problem) {
  return Searcher(scene, problem).run();
}

}  // namespace jw
