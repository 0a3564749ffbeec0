#include "muscles/paths.hpp"

#include <utility>

#include "muscles/wrapping.hpp"

namespace jw {

using namespace wrapping;

namespace {

constexpr int kRounds = 30;  // Several surfaces are wrapped in turn, until the length settles.
constexpr double kSettled = 1e-13, kSlopesSettled = 1e-10;

Six<double> force_at(const Vec3<double>& point, const Vec3<double>& force) noexcept {
  return {force, cross(point, force)};
}

bool is_known(const Vec3<double>& v) noexcept { return std::isfinite(v.x + v.y + v.z); }

}  // namespace

PathSet::PathSet(const Tree& tree_, Graph graph_, std::vector<Path> paths_)
    : tree(tree_), graph(std::move(graph_)), paths(std::move(paths_)) {
  require(graph.inputs() == tree.nv, "the paths belong to another model");
  for (Path& path : paths) {
    int base = -1;
    const auto include = [&](int body, int axis) {
      require_index(body + 1, tree.frames.size() + 1, "body");
      require_index(axis, tree.axes.size(), "axis");
      if (base < 0) base = axis;
      while (base != axis) (base > axis ? base : axis) = tree.axes[std::max(base, axis)].parent;
    };
    for (const PathPoint& point : path.points) {
      include(point.body, point.frame.axis);
      for (int node : {point.glide[0], point.glide[1], point.glide[2], point.condition}) {
        require_index(node + 1, graph.size() + 1, "node");
      }
    }
    for (const PathWrap& wrap : path.wraps) {
      include(wrap.body, wrap.frame.axis);
      require_index(wrap.surface.side.axis, 3, "side");
    }
    require_index(path.formula.length + 1, graph.size() + 1, "node");
    for (const auto& [coordinate, arm] : path.formula.arms) {
      require_index(coordinate, graph.size(), "node"), require_index(arm, graph.size(), "node");
    }
    path.base = base;
  }
}

void PathSolver::prepare(const PathSet& set) {
  std::size_t points = 0, wraps = 0;
  for (const Path& path : set.paths) {
    points = std::max(points, path.points.size()), wraps = std::max(wraps, path.wraps.size());
  }
  graph_.resize(set.graph);
  vertices_.reserve(points + 2 * wraps);
  point_pulls_.resize(points), wrap_pulls_.resize(wraps), poses_.resize(wraps);
  moving_vertices_.resize(2 * wraps + 2), moving_poses_.resize(wraps), gradient_.resize(6 * wraps + kLanes);
}

void PathSolver::evaluate_graph(const PathSet& set, const State<double>& state) noexcept {
  std::copy_n(state.graph.value.begin(), set.tree.nv, graph_.value.begin());
  graph_.evaluate(set.graph);
}

double PathSolver::traced_length() const noexcept {
  double length = 0;
  for (int n = 1; n < count_of(vertices_); ++n) {
    length += vertices_[n].arc < 0 ? length_of(vertices_[n].position - vertices_[n - 1].position) : vertices_[n].arc;
  }
  return length;
}

// Fills vertices_ and poses_, and returns the length.
double PathSolver::trace(const Path& path, const State<double>& state) noexcept {
  vertices_.clear();
  if (path.formula.length >= 0) return graph_.value[path.formula.length];
  for (int n = 0; n < count_of(path.points); ++n) {
    const PathPoint& point = path.points[n];
    if (point.condition >= 0) {
      const double value = graph_.value[point.condition];
      if (std::isnan(value)) return kNaN;
      if (value < point.lower || value > point.upper) continue;
    }
    Vec3<double> location = point.location;
    for (int i = 0; i < 3; ++i) {
      if (point.glide[i] >= 0) part(location, i) = graph_.value[point.glide[i]];
    }
    vertices_.push_back({state.pose[point.frame.axis] * (point.frame.placement * location), n, -1, -1});
    if (!is_known(vertices_.back().position)) return kNaN;
  }
  if (path.points.empty()) return kNaN;
  const int wraps = count_of(path.wraps);
  for (int w = 0; w < wraps; ++w) {
    poses_[w] = state.pose[path.wraps[w].frame.axis] * path.wraps[w].frame.placement;
    if (!is_known(poses_[w].p)) return kNaN;
  }
  double length = kInfinity;
  for (int round = 0; round < (wraps > 1 ? kRounds : 1); ++round) {
    for (int w = 0; w < wraps; ++w) lay_over(path, w);
    const double previous = std::exchange(length, traced_length());
    if (abs(length - previous) < kSettled) break;
  }
  return length;
}

// Wraps the first stretch that pierces the surface, or else the one that wrapping lengthens least.
void PathSolver::lay_over(const Path& path, int w) noexcept {
  const PathWrap& wrap = path.wraps[w];
  std::erase_if(vertices_, [&](const Vertex& vertex) { return vertex.wrap == w; });
  int first = count_of(vertices_), last = 0, chosen = -1;
  for (int n = 0; n < count_of(vertices_); ++n) {
    if (vertices_[n].point >= wrap.first && vertices_[n].point <= wrap.last) first = std::min(first, n), last = n;
  }
  WrapContact<double> best{};
  double least = kInfinity;
  for (int n = first; n < last; ++n) {
    if (vertices_[n + 1].arc >= 0) continue;
    const Vec3<double>&a = vertices_[n].position, &b = vertices_[n + 1].position;
    const Touch<double> contact = wrap_stretch(wrap.surface, poses_[w], a, b, path.wraps.size() == 1);
    if (!contact) continue;
    const double added =
        length_of(contact->start - a) + contact->length + length_of(b - contact->end) - length_of(b - a);
    if (contact->pierces || added < least) best = *contact, least = added, chosen = n;
    if (contact->pierces) break;
  }
  if (chosen < 0) return;
  vertices_.insert(vertices_.begin() + chosen + 1, {{best.start, -1, w, -1}, {best.end, -1, w, best.length}});
}

// Fills point_pulls_ and wrap_pulls_, after trace.
void PathSolver::find_pulls(const Path& path) noexcept {
  std::fill_n(point_pulls_.begin(), path.points.size(), Six<double>::zero());
  std::fill_n(wrap_pulls_.begin(), path.wraps.size(), Six<double>::zero());
  for (int from = 0, to = 1; to < count_of(vertices_); ++to) {
    const Vertex &a = vertices_[from], &b = vertices_[to];
    if (b.point < 0) continue;
    if (to == from + 1) {
      const Six<double> pull = force_at(a.position, direction_of(b.position - a.position));
      point_pulls_[a.point] += pull, point_pulls_[b.point] += pull * -1.0;
    } else {
      pull_over_surfaces(path, from, to);
    }
    from = to;
  }
}

// Not every wrap is a geodesic, so tension along the straight parts is not quite the derivative of the length.
// Instead, differentiate by the two end points and by the twist of each surface but the first, which balances them.
void PathSolver::pull_over_surfaces(const Path& path, int from, int to) noexcept {
  const int contacts = (to - from) / 2;
  const auto wrap_of = [&](int contact) { return vertices_[from + 1 + 2 * contact].wrap; };
  for (int first = 0; first < 6 * contacts; first += kLanes) {
    const auto seed = [&](int direction) {
      const auto along = [&](int i) {
        return Slopes(0.0, gather<Pack>([&](int l) { return first + l == direction + i ? 1.0 : 0.0; }));
      };
      return Vec3<Slopes>{along(0), along(1), along(2)};
    };
    for (int n = from; n <= to; ++n) moving_vertices_[n - from] = constant<Slopes>(vertices_[n].position);
    moving_vertices_[0] += seed(0), moving_vertices_[to - from] += seed(3);
    for (int c = 0; c < contacts; ++c) {
      const Pose<double>& X = poses_[wrap_of(c)];
      const Six<Slopes> twist = c ? Six<Slopes>{seed(6 * c), seed(6 * c + 3)} : Six<Slopes>::zero();
      const auto turned = [&](const Vec3<double>& v) { return v + cross(twist.angular, v); };
      moving_poses_[c] = {{turned(X.R.x), turned(X.R.y), turned(X.R.z)}, turned(X.p) + twist.linear};
    }
    const Slopes length = settle(path, from, contacts);
    for (int l = 0; l < kLanes; ++l) gradient_[first + l] = -lane(length.slope, l);
  }
  Six<double> sum = Six<double>::zero();
  const auto add = [&](Six<double>& pull, const Six<double>& wrench) { pull += wrench, sum += wrench; };
  add(point_pulls_[vertices_[from].point], force_at(vertices_[from].position, Vec3<double>::load(&gradient_[0])));
  add(point_pulls_[vertices_[to].point], force_at(vertices_[to].position, Vec3<double>::load(&gradient_[3])));
  for (int c = 1; c < contacts; ++c) add(wrap_pulls_[wrap_of(c)], Six<double>::load(&gradient_[6 * c]));
  wrap_pulls_[wrap_of(0)] += sum * -1.0;
}

// Wraps moving_vertices_ again, until the derivatives of their length settle too.
Slopes PathSolver::settle(const Path& path, int from, int contacts) noexcept {
  Slopes length(0.0);
  for (int round = 0; round < (contacts > 1 ? kRounds : 1); ++round) {
    const Pack previous = std::exchange(length, Slopes(0.0)).slope;
    for (int c = 0; c < contacts; ++c) {
      Vec3<Slopes>* const at = &moving_vertices_[2 * c];
      const Vertex& end = vertices_[from + 2 * c + 2];
      const Touch<Slopes> contact =
          wrap_stretch(path.wraps[end.wrap].surface, moving_poses_[c], at[0], at[3], path.wraps.size() == 1);
      // A contact that only just holds may be lost to rounding. It then bends nothing.
      at[1] = contact ? contact->start : at[0], at[2] = contact ? contact->end : at[0];
      if (contact) length += contact->length;
    }
    for (int c = 0; c <= contacts; ++c) length += length_of(moving_vertices_[2 * c + 1] - moving_vertices_[2 * c]);
    if (round && !any(abs(length.slope - previous) > Pack(kSlopesSettled))) break;
  }
  return length;
}

void PathSolver::measure(const PathSet& set, State<double>& state, double* lengths, double* arms) noexcept {
  const Tree& tree = set.tree;
  evaluate_graph(set, state);
  if (arms) scale_twists(tree, state), graph_.find_gradients(set.graph);
  for (const Path& path : set.paths) {
    const double length = *lengths++ = trace(path, state);
    if (!arms) continue;
    double* const row = std::exchange(arms, arms + tree.nv);
    std::fill_n(row, tree.nv, std::isnan(length) ? kNaN : 0.0);
    if (std::isnan(length)) continue;
    const auto add_gradient = [&](int node, double factor) {
      for (int entry = set.graph.first_entry(node); entry < set.graph.first_entry(node + 1); ++entry) {
        row[set.graph.input_of(entry)] += factor * graph_.gradient[entry];
      }
    };
    if (path.formula.length >= 0 && path.formula.arms.empty()) add_gradient(path.formula.length, -1.0);
    for (const auto& [coordinate, arm] : path.formula.arms) add_gradient(coordinate, graph_.value[arm]);
    find_pulls(path);
    const auto project = [&](int axis, const Six<double>& pull) {
      for (int k = axis; k != path.base; k = tree.axes[k].parent) {
        for (int t = tree.axes[k].first_term; t < tree.axes[k].end_term; ++t) {
          row[tree.terms[t].coordinate] += dot(state.term_twist[t], pull);
        }
      }
    };
    for (int w = 0; w < count_of(path.wraps); ++w) project(path.wraps[w].frame.axis, wrap_pulls_[w]);
    for (int n = 0; n < count_of(path.points); ++n) {
      const PathPoint& point = path.points[n];
      project(point.frame.axis, point_pulls_[n]);
      for (int i = 0; i < 3; ++i) {
        if (point.glide[i] < 0) continue;
        const Vec3<double> along = state.pose[point.frame.axis].R * point.frame.placement.R.column(i);
        add_gradient(point.glide[i], dot(along, point_pulls_[n].linear));
      }
    }
  }
}

void PathSolver::add_wrenches(const PathSet& set, const State<double>& state, const double* tensions,
                              double* wrenches) noexcept {
  evaluate_graph(set, state);
  for (const Path& path : set.paths) {
    const double length = trace(path, state), tension = *tensions++;
    if (path.formula.length >= 0 && tension != 0) std::fill_n(wrenches, 6 * set.tree.frames.size(), kNaN);
    if (std::isnan(length)) vertices_.clear();
    find_pulls(path);
    const auto add = [&](int body, const Six<double>& pull) {
      if (body < 0) return;
      double* const sum = wrenches + 6 * body;
      (Six<double>::load(sum) + pull * (std::isnan(length) ? kNaN : tension)).store(sum);
    };
    for (int n = 0; n < count_of(path.points); ++n) add(path.points[n].body, point_pulls_[n]);
    for (int w = 0; w < count_of(path.wraps); ++w) add(path.wraps[w].body, wrap_pulls_[w]);
  }
}

}  // namespace jw
