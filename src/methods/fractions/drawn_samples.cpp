#include "methods/fractions/drawn_samples.hpp"

#include "decant/core/random.hpp"

namespace decant::fractions {

std::vector<Matrix> draw_samples(const Context& context, const Problem& problem, Index most) {
  const Index affordable = std::max<Index>(20, (Index{1} << 24) / problem.bulk.feature_count());
  const Indices drawn = draw_by_name(problem.bulk.samples(), std::min(most, affordable),
                                     problem.seed, "drawn samples");
  const Blocks blocks{std::ssize(drawn), 16};
  std::vector<Matrix> held(blocks.count());
  context.for_each(blocks.count(), [&](Index block) {
    for (Index k = blocks[block].begin; k < blocks[block].end; ++k) {
      held[block].append_row(problem.bulk.read_samples({drawn[k], drawn[k] + 1}).values());
    }
  });
  return held;
}

}  // namespace decant::fractions
