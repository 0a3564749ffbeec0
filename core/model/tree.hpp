// A model as the kernels see it: a tree of axes, each driven by a node of a Graph. Constant once built.
#pragma once

#include <cstdint>
#include <vector>

#include "model/graph.hpp"
#include "numerics/sparse_ldl.hpp"
#include "numerics/spatial.hpp"

namespace jw {

enum class Motion {
  kTurn,   // About the axis frame's z.
  kSlide,  // Along it.
  kBall,   // The first of three axes; it makes the whole rotation, from a quaternion.
  kFree,   // The first of six; it makes the whole displacement, from a position and a quaternion.
  kNone,   // The later axes of those two, which only carry a velocity.
};

struct Inertia {
  double mass;
  Vec3<double> centre;
  Symmetric3<double> about_centre;
  bool is_zero() const noexcept {
    return mass == 0 && about_centre.xx == 0 && about_centre.yy == 0 && about_centre.zz == 0;
  }
};

struct Axis {
  int parent;
  Motion motion;
  int node;                // Its displacement, speed and force.
  Pose<double> placement;  // In the parent's frame, before the motion.
  Inertia inertia;         // Of all that is fixed to it, in its frame.
  // Filled in by Tree:
  int component = 0;  // Which unit twist of its own frame it is: 0-2 linear, 3-5 angular.
  int carrier = 0;    // The axis whose velocity sweeps that twist along: the parent of its whole joint.
  int first_term = 0, end_term = 0;
};

struct Frame {
  int axis;
  Pose<double> placement;
};

struct Point {
  int axis;
  Vec3<double> location;
};

struct Tree {
  // A nonzero of G, the derivative of the axes by the coordinates.
  struct Term {
    int axis, coordinate, entry;
  };
  // Part of G^T M G: matrix[slot] += factor * twist(term) . wrench(of the term that lists this pair).
  struct Pair {
    int term, slot;
    double factor;
  };
  // A ball or free joint: where it starts in q and in v.
  struct QuaternionJoint {
    int q, v;
    bool is_free;
  };

  // `moving` leaves out axis 0, the world, but counts it in `parent`. Parents come before their children.
  Tree(Graph graph, const std::vector<Axis>& moving, std::vector<Frame> frames, std::vector<Point> markers,
       Vec3<double> gravity);

  // Flags, by slot_of(), the entries of G^T M G that can be other than zero.
  std::vector<char> mass_sparsity() const;

  Graph graph;
  std::vector<Axis> axes;
  std::vector<Frame> frames;
  std::vector<Point> markers;
  Vec3<double> gravity;

  int nq = 0, nv = 0;
  std::vector<int> position;          // (nv,): each coordinate's index in q; -1 in a quaternion joint.
  std::vector<int> quaternion_start;  // (nv,): for the first coordinate of a quaternion joint, its index in q.
  std::vector<QuaternionJoint> quaternion_joints;
  std::vector<Term> terms;
  std::vector<Pair> pairs;
  std::vector<int> first_pair;  // (terms + 1,)
  Pattern pattern;
  std::uint64_t identity;  // Tells a workspace whether it is still sized for this tree.
};

}  // namespace jw
