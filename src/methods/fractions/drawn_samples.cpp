#include "methods/fractions/drawn_samples.hpp"

#include "decant/core/random.hpp"
#include "decant/parallel/blocked_source.hpp"

namespace decant::fractions {

std::vector<Matrix> draw_samples(const Context& context, const Problem& problem, Index most) {
  const Index affordable = std::max<Index>(20, (Index{1} << 24) / problem.bulk.feature_count());
  const Indices drawn = draw_by_name(problem.bulk.samples(), std::min(most, affordable),
                                     problem.seed, "drawn samples");
  const Blocks blocks{std::ssize(drawn), 16};
  std::vector<Matrix> held(blocks.count());
  const SourcePtr copy = cached(context, *pick_samples(borrowed(problem.bulk), drawn));
  context.for_each(blocks.count(), [&](Index block) {
    held[block] = copy->read_samples(blocks[block]).transposed();
  });
  return held;
}

}  // namespace decant::fractions
