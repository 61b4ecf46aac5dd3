#pragma once

#include <span>

#include "decant/core/matrix.hpp"

namespace decant {

/// A parent's name and a child's.
using Link = std::pair<std::string, std::string>;

/// A lineage of cell types. Node 0 is the root, and the nodes come depth first.
class Tree {
 public:
  Tree() = default;
  /// Several roots get a nameless one above them. Throws InputError, starting with `file`, for a
  /// cycle or a node with two parents.
  Tree(const std::vector<Link>& links, std::string_view file);

  Index size() const { return std::ssize(names_); }
  const Names& names() const { return names_; }
  const Indices& children(Index node) const { return children_[node]; }
  Index parent(Index node) const { return parents_[node]; }
  Index depth(Index node) const { return node == 0 ? 0 : 1 + depth(parents_[node]); }
  bool is_under(Index node, Index top) const {
    return node == top || (node > top && is_under(parents_[node], top));
  }
  Indices leaves() const;
  Indices inner_nodes() const;

  /// A row for each of `tops` and a column for each of `nodes`: 1 where the latter is under the
  /// former.
  Matrix sums(const Indices& tops, const Indices& nodes) const;

 private:
  Names names_;
  Indices parents_;
  std::vector<Indices> children_;
};

/// A tree whose leaves are the types of a reference.
struct Lineage {
  Tree tree;
  Indices leaf_of;  ///< Per type.

  /// Children of `node` by types: 1 where the type is under the child.
  Matrix split(Index node) const { return tree.sums(tree.children(node), leaf_of); }
};

}  // namespace decant
