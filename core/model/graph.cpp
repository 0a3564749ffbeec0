#include "model/graph.hpp"

#include <map>

namespace jw {

Graph::Graph(int inputs, std::vector<Node> nodes) : inputs_(inputs), nodes_(std::move(nodes)) {
  require(inputs >= 0 && inputs <= 10'000, "the number of coordinates is out of range");
  for (int n = 0; n < inputs; ++n) first_entry_.push_back(n), input_of_.push_back(n);
  first_entry_.push_back(inputs);
  for (int n = inputs; n < size(); ++n) {
    Node& node = nodes_[n - inputs];
    require_index(node.a, n, "operand");
    require_index(node.b, n, "operand");
    const bool binary = node.operation == Operation::kSum || node.operation == Operation::kProduct;
    require(binary || node.a == node.b, "a function of one operand was given two");
    if (node.operation == Operation::kPolynomial) {
      const std::size_t pieces = node.breaks.size() + 1;
      require(node.origins.size() == pieces && node.coefficients.size() % pieces == 0,
              "a piecewise polynomial's arrays do not match");
      node.order = static_cast<int>(node.coefficients.size() / pieces);
    }
    std::map<int, int> entry_of;
    for (int side = 0; side <= int{binary}; ++side) {
      const int operand = side ? node.b : node.a;
      for (int from = first_entry_[operand]; from < first_entry_[operand + 1]; ++from) {
        const auto [found, is_new] = entry_of.emplace(input_of_[from], entries());
        if (is_new) input_of_.push_back(found->first);
        links_.push_back({found->second, from, n, side});
      }
    }
    first_entry_.push_back(entries());
    require(entries() <= 1'000'000, "the model's coordinates are coupled too densely");
  }
}

}  // namespace jw
