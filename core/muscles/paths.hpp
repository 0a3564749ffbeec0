// The paths of muscles, ligaments and springs: their lengths, and the exact derivatives of those.
#pragma once

#include <array>
#include <utility>
#include <vector>

#include "kinematics/poses.hpp"
#include "muscles/slopes.hpp"
#include "muscles/surface.hpp"

namespace jw {

struct PathPoint {
  int body;                  // An index into the tree's frames, or -1 for the world.
  Frame frame;               // That `location` is in.
  Vec3<double> location;     // Where `glide` has no node.
  std::array<int, 3> glide;  // For each axis, a node of the set's graph, or -1.
  int condition;             // A node, or -1: the point is used while that lies from `lower` to `upper`.
  double lower, upper;
};

struct PathWrap {
  int body;
  Frame frame;
  WrapSurface surface;
  int first, last;  // Only the stretch between these two of the path's points may wrap.
};

// A length that is a function of the coordinates. It has no line of action, and so gives no wrenches.
struct PathFormula {
  int length = -1;                        // A node of the set's graph, or -1 for a path of points.
  std::vector<std::pair<int, int>> arms;  // The nodes of a coordinate and of its arm. Without any: -d length / dq.
};

struct Path {
  std::vector<PathPoint> points;  // Without any, and without a formula, the length is NaN.
  std::vector<PathWrap> wraps;
  PathFormula formula;
  int base = 0;  // Filled in by PathSet: the last axis that carries all of it. No joint up to there is crossed.
};

// Constant once built. `graph` has the tree's inputs, and `tree` must outlive the set.
struct PathSet {
  PathSet(const Tree& tree, Graph graph, std::vector<Path> paths);

  const Tree& tree;
  Graph graph;
  std::vector<Path> paths;
};

// One thread's workspace. After `prepare` nothing allocates.
class PathSolver {
 public:
  void prepare(const PathSet& set);

  // After place_all. Writes lengths, (paths,), and moment arms, (paths, nv), unless `arms` is null. An arm is minus
  // the derivative of the length, so tensions f give the generalised force arms^T f, and the speed is -arms v.
  void measure(const PathSet& set, State<double>& state, double* lengths, double* arms) noexcept;

  // After place_all. Adds what the tensions, (paths,), exert on each body to `wrenches`, (bodies, 6).
  void add_wrenches(const PathSet& set, const State<double>& state, const double* tensions, double* wrenches) noexcept;

 private:
  struct Vertex {
    Vec3<double> position;
    int point, wrap;  // It is a path point, or a tangent point of a wrap; the other is -1.
    double arc;       // The length along the surface from the vertex before; negative after a straight stretch.
  };

  void evaluate_graph(const PathSet& set, const State<double>& state) noexcept;
  double trace(const Path& path, const State<double>& state) noexcept;
  void lay_over(const Path& path, int wrap) noexcept;
  double traced_length() const noexcept;
  void find_pulls(const Path& path) noexcept;
  void pull_over_surfaces(const Path& path, int from, int to) noexcept;
  wrapping::Slopes settle(const Path& path, int from, int contacts) noexcept;

  GraphState<double> graph_;
  std::vector<Vertex> vertices_;
  std::vector<Pose<double>> poses_;                      // Of the path's surfaces.
  std::vector<Six<double>> point_pulls_, wrap_pulls_;    // The wrenches of unit tension.
  std::vector<Vec3<wrapping::Slopes>> moving_vertices_;  // From one path point, over surfaces, to the next.
  std::vector<Pose<wrapping::Slopes>> moving_poses_;
  std::vector<double> gradient_;
};

}  // namespace jw
