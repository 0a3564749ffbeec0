// The functions between a model's independent coordinates and its axes: spline knees, couplers, mimic joints.
//
// Nodes 0 .. inputs-1 are the coordinates; each later node is one operation on earlier ones.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "base/require.hpp"
#include "numerics/trigonometry.hpp"

namespace jw {

enum class Operation { kPolynomial, kSine, kSum, kProduct };

struct Node {
  Operation operation;
  int a, b;  // Operands; b equals a where there is only one.
  // A piecewise polynomial: piece i holds from breaks[i - 1] to breaks[i], in powers of x - origins[i].
  std::vector<double> breaks, origins;
  std::vector<double> coefficients;  // (pieces, order), highest power first
  int order = 0;
};

class Graph {
 public:
  // One step of the chain rule: gradient[to] += (partial of node by its operand `side`) * gradient[from].
  struct Link {
    int to, from, node, side;
  };

  Graph(int inputs, std::vector<Node> nodes);

  int inputs() const noexcept { return inputs_; }
  int size() const noexcept { return inputs_ + count_of(nodes_); }
  const Node& node(int n) const noexcept { return nodes_[n - inputs_]; }

  // Gradients are sparse: node n owns entries first_entry(n) .. first_entry(n + 1) - 1, one for each input
  // that it depends on.
  int first_entry(int n) const noexcept { return first_entry_[n]; }
  int input_of(int entry) const noexcept { return input_of_[entry]; }
  int entries() const noexcept { return count_of(input_of_); }
  std::span<const Link> links() const noexcept { return links_; }

 private:
  int inputs_;
  std::vector<Node> nodes_;
  std::vector<int> first_entry_, input_of_;
  std::vector<Link> links_;
};

// One sample's values. Callers fill in the inputs' entries; the passes fill in the rest.
template <class T>
struct GraphState {
  struct Local {
    T partial[2];  // By operands a and b.
    T second;      // The one second derivative that is not zero: by a and b.
  };
  std::vector<T> value, rate, acceleration, force, gradient;
  std::vector<Local> local;

  void resize(const Graph& graph) {
    for (auto* values : {&value, &rate, &acceleration, &force}) values->assign(graph.size(), T(0.0));
    local.resize(graph.size());
    gradient.assign(graph.entries(), T(1.0));
  }

  void evaluate(const Graph& graph) noexcept {
    const T zero(0.0), one(1.0);
    for (int n = graph.inputs(); n < graph.size(); ++n) {
      const Node& node = graph.node(n);
      const T a = value[node.a], b = value[node.b];
      switch (node.operation) {
        case Operation::kPolynomial:
          evaluate_polynomial(node, a, value[n], local[n]);
          break;
        case Operation::kSine: {
          const auto [sin, cos] = sincos(a);
          value[n] = sin, local[n] = {{cos, zero}, -sin};
          break;
        }
        case Operation::kSum:
          value[n] = a + b, local[n] = {{one, one}, zero};
          break;
        case Operation::kProduct:
          // Twice the mixed derivative, so that `second * a' * b'` is the whole term, as for one operand.
          value[n] = a * b, local[n] = {{b, a}, T(2.0)};
          break;
      }
    }
  }

  // s' = f' v and s'' = f' a + f'' v^2.
  void propagate_motion(const Graph& graph) noexcept {
    for (int n = graph.inputs(); n < graph.size(); ++n) {
      const int a = graph.node(n).a, b = graph.node(n).b;
      const auto& [partial, second] = local[n];
      rate[n] = partial[0] * rate[a] + partial[1] * rate[b];
      acceleration[n] = partial[0] * acceleration[a] + partial[1] * acceleration[b] + second * rate[a] * rate[b];
    }
  }

  // Passes the force on each node down to its operands, so that the inputs end up with G^T force.
  void reduce_forces(const Graph& graph) noexcept {
    for (int n = graph.size() - 1; n >= graph.inputs(); --n) {
      force[graph.node(n).a] += local[n].partial[0] * force[n];
      force[graph.node(n).b] += local[n].partial[1] * force[n];
    }
  }

  void find_gradients(const Graph& graph) noexcept {
    std::fill(gradient.begin() + graph.inputs(), gradient.end(), T(0.0));
    for (const auto& link : graph.links())
      gradient[link.to] += local[link.node].partial[link.side] * gradient[link.from];
  }

 private:
  static JW_INLINE void evaluate_polynomial(const Node& node, const T& x, T& result, Local& local) noexcept {
    using V = decltype(primal(x));
    int piece[kWidth<V>] = {};
    if (!node.breaks.empty()) {
      for (int i = 0; i < kWidth<V>; ++i) {
        piece[i] = static_cast<int>(std::ranges::upper_bound(node.breaks, lane(primal(x), i)) - node.breaks.begin());
      }
    }
    const T u = x + gather<V>([&](int i) { return -node.origins[piece[i]]; });
    T f(0.0), slope(0.0), half_second(0.0);
    for (int power = 0; power < node.order; ++power) {
      half_second = half_second * u + slope;
      slope = slope * u + f;
      f = f * u + gather<V>([&](int i) { return node.coefficients[piece[i] * node.order + power]; });
    }
    result = f, local = {{slope, T(0.0)}, half_second * 2.0};
  }
};

}  // namespace jw
