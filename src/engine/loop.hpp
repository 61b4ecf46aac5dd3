#pragma once

#include "decant/engine/workflow.hpp"

namespace decant {

/// Feeds the fractions of the step `to` back in place of those of the step `from`, and repeats the
/// steps between them.
struct Loop {
  std::string from;
  std::string to;
  Index rounds = 5;
  double tolerance = 0.002;

  OptionTable table();
};

/// The workflow with a task for each step of each round. Steps that follow the loop take its last.
Workflow unroll(const Workflow& workflow, const Loop& loop);

/// Whether the round before this one moved the fractions by less than the tolerance, or was itself
/// left out. `folders` says where each task's result is. Collective.
bool has_settled(const Context& context, const Workflow& workflow, const std::vector<Path>& folders,
                 const Task::Repeat& repeat);

/// Points the shortcut of task `position` at its folder, and reports on a round that it ends.
void finish_round(const Context& context, const Workflow& workflow, size_t position);

}  // namespace decant
