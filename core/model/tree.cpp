#include "model/tree.hpp"

#include <atomic>

namespace jw {
namespace {

int axes_in_joint(Motion motion) { return motion == Motion::kFree ? 6 : motion == Motion::kBall ? 3 : 1; }

// Fills in each axis's component and carrier. Returns, for each coordinate, how many the joint that it starts
// has.
std::vector<int> classify_axes(Tree& tree) {
  std::vector<int> joint_size(tree.nv, 1);
  for (int k = 1; k < count_of(tree.axes);) {
    const Axis first = tree.axes[k];
    require_index(first.parent, k, "parent axis");
    require_index(first.node, tree.graph.size(), "node");
    require(first.motion != Motion::kNone, "an axis belongs to no joint");
    const int size = axes_in_joint(first.motion);
    require(size == 1 || (k + size <= count_of(tree.axes) && first.node + size <= tree.nv), "a joint lacks axes");
    for (int i = 0; i < size; ++i, ++k) {
      Axis& axis = tree.axes[k];
      require(i == 0 || (axis.motion == Motion::kNone && axis.parent == k - 1 && axis.node == first.node + i),
              "a quaternion joint's axes are not in a row");
      axis.component = first.motion == Motion::kSlide ? 2 : 6 - size + i;
      axis.carrier = first.parent;
      if (size > 1) {
        require(joint_size[axis.node] == 1, "two quaternion joints share a coordinate");
        joint_size[axis.node] = i == 0 ? size : 0;
      }
    }
  }
  return joint_size;
}

void lay_out_positions(Tree& tree, const std::vector<int>& joint_size) {
  tree.position.assign(tree.nv, -1);
  tree.quaternion_start.assign(tree.nv, -1);
  for (int v = 0; v < tree.nv; v += joint_size[v]) {
    if (joint_size[v] == 1) {
      tree.position[v] = tree.nq++;
    } else {
      tree.quaternion_joints.push_back({tree.nq, v, joint_size[v] == 6});
      tree.quaternion_start[v] = tree.nq;
      tree.nq += joint_size[v] + 1;
    }
  }
}

void list_terms_and_pairs(Tree& tree) {
  for (int k = 1; k < count_of(tree.axes); ++k) {
    Axis& axis = tree.axes[k];
    axis.first_term = count_of(tree.terms);
    for (int e = tree.graph.first_entry(axis.node); e < tree.graph.first_entry(axis.node + 1); ++e) {
      tree.terms.push_back({k, tree.graph.input_of(e), e});
    }
    axis.end_term = count_of(tree.terms);
    for (int t = axis.first_term; t < axis.end_term; ++t) {
      tree.first_pair.push_back(count_of(tree.pairs));
      for (int i = k; i > 0; i = tree.axes[i].parent) {
        for (int s = tree.axes[i].first_term; s < (i == k ? t + 1 : tree.axes[i].end_term); ++s) {
          const int a = tree.terms[s].coordinate, b = tree.terms[t].coordinate;
          // Two axes on one coordinate meet on the diagonal from both sides.
          tree.pairs.push_back({s, slot_of(a, b), a == b && s != t ? 2.0 : 1.0});
        }
      }
      require(tree.pairs.size() <= 20'000'000, "the model's chains of joints are too long");
    }
  }
  tree.first_pair.push_back(count_of(tree.pairs));
}

}  // namespace

Tree::Tree(Graph graph_, const std::vector<Axis>& moving, std::vector<Frame> frames_, std::vector<Point> markers_,
           Vec3<double> gravity_)
    : graph(std::move(graph_)), frames(std::move(frames_)), markers(std::move(markers_)), gravity(gravity_) {
  static std::atomic<std::uint64_t> trees_built = 0;
  identity = ++trees_built;
  nv = graph.inputs();
  axes.push_back({0, Motion::kNone, 0, Pose<double>::identity(), {}});
  axes.insert(axes.end(), moving.begin(), moving.end());
  for (const Frame& frame : frames) require_index(frame.axis, axes.size(), "axis");
  for (const Point& marker : markers) require_index(marker.axis, axes.size(), "axis");
  lay_out_positions(*this, classify_axes(*this));
  list_terms_and_pairs(*this);
  pattern = Pattern(nv, mass_sparsity());
}

std::vector<char> Tree::mass_sparsity() const {
  std::vector<char> nonzero(triangle_size(nv));
  for (const Pair& pair : pairs) nonzero[pair.slot] = 1;
  return nonzero;
}

}  // namespace jw
