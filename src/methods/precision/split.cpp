#include "methods/precision/split.hpp"

#include "decant/core/error.hpp"
#include "decant/core/log.hpp"
#include "decant/core/text.hpp"

namespace decant::precision {
namespace {

std::vector<Edge> on_own_scale(const Piece& piece, const Indices& genes, const Vector& deviations) {
  std::vector<Edge> entries;
  for (const Unknown& entry : piece.entries) {
    const Index source = genes[entry.place.column];
    const Index target = genes[entry.place.row];
    if (entry.value == 0) continue;
    entries.push_back({0, static_cast<int>(source), static_cast<int>(target), true,
                       entry.value / (deviations[source] * deviations[target])});
  }
  return entries;
}

}  // namespace

Assembled solve_components(const Context& context, const std::vector<Indices>& components,
                           const Vector& deviations, Index matrices,
                           const std::function<Piece(const Grid&, Index)>& solve) {
  const Index count = std::ssize(components);
  const auto bytes = [&](Index k) {
    return matrices * 8 * std::ssize(components[k]) * std::ssize(components[k]);
  };
  Resources resources = context.resources();
  if (count > 0 && bytes(0) / context.ranks() > std::max<Index>(resources.memory, 256 << 20)) {
    throw InputError(
        "{} are linked in one component, which takes {} over all ranks. Raise --memory or "
        "--penalty, or add ranks.",
        count_of(std::ssize(components[0]), "gene"), format_bytes(bytes(0)));
  }
  Index shared = 0;
  while (context.ranks() > 1 && shared < count && bytes(shared) > resources.memory) ++shared;

  Shards<Edge> entries(count);
  Shards<double> outcomes(count);
  const auto keep = [&](Index k, const Piece& piece) {
    entries[k] = on_own_scale(piece, components[k], deviations);
    outcomes[k] = {piece.deviance, piece.converged ? 1.0 : 0.0};
  };
  if (shared > 0) {
    log::info("spreading {} of up to {} genes over {} ranks", count_of(shared, "component"),
              components[0].size(), context.ranks());
    const Grid grid(context);
    context.guard([&] {
      for (Index k = 0; k < shared; ++k) {
        const Piece piece = solve(grid, k);
        if (context.is_root()) keep(k, piece);
      }
    });
  }
  if (shared < count)
    resources.threads = std::clamp<Index>(resources.memory / bytes(shared), 1, resources.threads);
  context.with(resources).for_each(
      count - shared, [&](Index k) { keep(shared + k, solve(Grid(context.alone()), shared + k)); },
      "solving components");

  Assembled all{{.entries = context.gather(entries),
                 .largest_component = count > 0 ? std::ssize(components[0]) : 0,
                 .shared_components = shared}};
  std::ranges::sort(all.result.entries, {},
                    [](const Edge& entry) { return std::pair(entry.source, entry.target); });
  const Vector figures = context.gather(outcomes);
  for (Index k = 0; k < count; ++k) {
    all.deviance += figures[2 * k];
    all.result.converged = all.result.converged && figures[2 * k + 1] > 0;
  }
  return all;
}

OptionTable Options::table() {
  return {
      {"penalty", &penalty,
       "With networks, in standard errors; 4 by default. With a covariance, in its own units; by "
       "default, chosen by extended BIC.",
       at_least(0)},
      {"refit", &refit, "Fit the chosen entries again without a penalty."},
      {"sample-size", &sample_size,
       "The samples behind a covariance, for extended BIC; by default, judged from its noise.",
       at_least(2)},
      {"tolerance", &tolerance, "The largest error left in a fitted correlation.",
       between(1e-9, 1e-2)}};
}

}  // namespace decant::precision
