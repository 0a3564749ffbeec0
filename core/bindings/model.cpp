#include "bindings/bindings.hpp"

namespace jw {
namespace {

using Numbers = std::vector<double>;
using Matrix4 = std::array<double, 16>;
using NodeRow = std::tuple<Operation, int, int, Numbers, Numbers, Numbers>;  // The fields of Node, in order.
using AxisRow = std::tuple<int, Motion, int, Matrix4, InertiaRow>;
using FrameRow = std::tuple<int, Matrix4>;

void build_graph(Graph* self, int inputs, const std::vector<NodeRow>& rows) {
  std::vector<Node> nodes;
  for (const auto& [operation, a, b, breaks, origins, coefficients] : rows) {
    nodes.push_back({operation, a, b, breaks, origins, coefficients});
  }
  new (self) Graph(inputs, std::move(nodes));
}

void build_tree(Tree* self, const Graph& graph, const std::vector<AxisRow>& axis_rows,
                const std::vector<FrameRow>& frame_rows, const std::vector<PointRow>& marker_rows, Triple gravity) {
  std::vector<Axis> axes;
  for (const auto& [parent, motion, node, placement, inertia] : axis_rows) {
    axes.push_back({parent, motion, node, Pose<double>::load(placement.data()), to_inertia(inertia)});
  }
  std::vector<Frame> frames;
  for (const auto& [axis, placement] : frame_rows) frames.push_back({axis, Pose<double>::load(placement.data())});
  std::vector<Point> markers;
  for (const PointRow& row : marker_rows) markers.push_back(to_point(row));
  new (self) Tree(graph, axes, std::move(frames), std::move(markers), Vec3<double>::load(gravity.data()));
}

template <class T>
GraphState<T>& evaluated(const Graph& graph, const T* inputs) {
  auto& state = of_this_thread<GraphState<T>>();
  state.resize(graph);
  std::copy_n(inputs, graph.inputs(), state.value.begin());
  state.evaluate(graph);
  return state;
}

nb::object evaluate(const Graph& graph, nb::handle inputs, const std::vector<int>& nodes) {
  for (int node : nodes) require_index(node, graph.size(), "node");
  const auto kernel = [&]<class T>(Inputs<T, 1> in, T* out) {
    const GraphState<T>& state = evaluated(graph, in[0]);
    for (int node : nodes) *out++ = state.value[node];
  };
  return map_samples({{inputs, "the inputs", graph.inputs()}}, {count_of(nodes)}, kernel);
}

// (..., 2, nodes): their values, and their rates when the inputs change at `rates`.
nb::object evaluate_rates(const Graph& graph, nb::handle inputs, nb::handle rates, const std::vector<int>& nodes) {
  for (int node : nodes) require_index(node, graph.size(), "node");
  const auto kernel = [&]<class T>(Inputs<T, 2> in, T* out) {
    GraphState<T>& state = evaluated(graph, in[0]);
    std::copy_n(in[1], graph.inputs(), state.rate.begin());
    state.propagate_motion(graph);
    for (int node : nodes) *out++ = state.value[node];
    for (int node : nodes) *out++ = state.rate[node];
  };
  return map_samples({{inputs, "the inputs", graph.inputs()}, {rates, "the rates", graph.inputs()}},
                     {2, count_of(nodes)}, kernel);
}

}  // namespace

nb::class_<Tree> bind_model(nb::module_& module) {
  nb::enum_<Operation>(module, "Operation")
      .value("POLYNOMIAL", Operation::kPolynomial)
      .value("SINE", Operation::kSine)
      .value("SUM", Operation::kSum)
      .value("PRODUCT", Operation::kProduct);
  nb::enum_<Motion>(module, "Motion")
      .value("TURN", Motion::kTurn)
      .value("SLIDE", Motion::kSlide)
      .value("BALL", Motion::kBall)
      .value("FREE", Motion::kFree)
      .value("NONE", Motion::kNone);
  nb::class_<Graph>(module, "Graph")
      .def("__init__", build_graph)
      .def("evaluate", evaluate)
      .def("evaluate_rates", evaluate_rates);
  return nb::class_<Tree>(module, "Tree").def("__init__", build_tree);
}

}  // namespace jw
