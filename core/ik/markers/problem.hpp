// What a marker fit minimises in each frame, and what is known about the model's coordinates.
//
//   sum_i w_i |p_i(q) - y_i|^2 / (2 sum_i w_i)  +  sum_j c_j (node_j(q) - target_j)^2 / 2
//
// over the markers seen in that frame, within bounds on q, and with every loop closed. Other estimators
// replace the square with a robust loss, or the weights with covariances.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "ik/markers/robust_loss.hpp"
#include "model/tree.hpp"

namespace jw {

struct MarkerProblem {
  struct Marker {
    Point point;
    int column;  // In the trial's positions.
    double weight;
    bool is_direction;          // A unit vector, such as a sensor's axis, in place of a point.
    bool is_clustered = false;  // Then its weight only stands in for the covariance in rough searches.
  };
  struct Cluster {
    std::vector<int> markers;
    std::vector<double> covariance;  // (3 markers, 3 markers)
    // Filled in by prepare():
    std::vector<int> coordinates;
    Pattern pattern;
  };
  struct Task {
    int node;
    double weight;  // Infinite holds a coordinate at its target.
    double slack;   // It costs nothing within this distance of the target: a soft limit.
  };
  // Two points that must coincide. A weld is several.
  struct Closure {
    Point a, b;
    std::vector<int> coordinates;  // Those that move either point; filled in by prepare().
  };
  struct Coordinate {
    double lower, upper;
    int owner;        // The first axis of its joint.
    bool is_angle;    // Restarts vary it, and its steps are limited.
    bool periodic;    // A whole turn of it changes nothing.
    bool is_heading;  // It turns the whole model about the vertical.
  };
  // Euler angles: (first + pi, 2 lock - middle, last + pi) is the same rotation.
  struct Gimbal {
    int first, middle, last;
    double lock;
  };

  explicit MarkerProblem(const Tree& model) : tree(model) {}

  const Tree& tree;
  std::vector<Marker> markers;
  std::vector<Cluster> clusters;
  bool normalizes = true;  // Whether the points' weights are divided by their sum in each frame.
  Loss loss = Loss::kSquared;
  double loss_scale = 1;  // m
  std::vector<Task> tasks;
  std::vector<Closure> closures;
  std::vector<Coordinate> coordinates;
  std::vector<Gimbal> gimbals;
  std::vector<double> start;  // (nq,): the model's default pose.

  // Checks every index, and fills in what follows.
  void prepare();

  std::vector<int> level;  // For each axis, how many joints with coordinates lie above its own; -1 for the world.
  int levels = 0;
  // Axes that move the very same markers, as those of one joint do, share their totals.
  std::vector<int> total_of;
  int totals = 0;
  Pattern pattern;

  int owner_of(const Task& task) const noexcept {
    return coordinates[tree.graph.input_of(tree.graph.first_entry(task.node))].owner;
  }
  int level_of(int coordinate) const noexcept { return level[coordinates[coordinate].owner]; }

  // Replaces q with the description of the same pose, within the limits, that is nearest to `reference`.
  void choose_equivalent(std::span<double> q, std::span<const double> reference) const noexcept;
};

// The measurements, one row a frame. NaN marks an unseen marker, or a task that is off.
struct MarkerTrial {
  std::size_t frames;
  std::size_t columns;
  const double* positions;    // (frames, columns, 3)
  const double* targets;      // (frames, tasks), or one row for all
  std::size_t target_stride;  // 0 for one row

  const double* position(std::size_t frame, int column) const noexcept {
    return positions + (frame * columns + column) * 3;
  }
};

}  // namespace jw
