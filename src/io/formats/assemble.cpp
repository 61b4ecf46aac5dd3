#include "io/formats/assemble.hpp"

#include "decant/core/error.hpp"
#include "decant/core/log.hpp"
#include "decant/core/text.hpp"
#include "decant/parallel/blocked_source.hpp"
#include "io/hdf5/reader.hpp"

namespace decant::io {
namespace {

Indices choose_features(const Probe& probe, const Axes& axes) {
  constexpr std::string_view expression = "Gene Expression";
  const auto genes = std::ranges::count(axes.kinds, expression);
  if (genes > 0 && genes < std::ssize(axes.kinds)) {
    log::notice("{}: left out {} other than genes", probe.path.string(),
                count_of(std::ssize(axes.kinds) - genes, "feature"));
  }
  const auto& wanted = probe.request.wanted;
  // Wanted names among the samples mean that the axes are swapped.
  const bool take_all = !wanted || std::ranges::any_of(axes.samples, wanted);
  return indices_where(std::ssize(axes.features), [&](Index g) {
    if (axes.features[g].empty() || (genes > 0 && axes.kinds[g] != expression)) return false;
    return take_all || wanted(axes.features[g]) ||
           (!axes.aliases.empty() && wanted(axes.aliases[g]));
  });
}

}  // namespace

Slab::Slab(const Probe& probe, const Axes& axes, const Indices& places, Index kept, bool by_sample,
           Range stretch)
    : probe_(probe), axes_(axes), places_(places), by_sample_(by_sample), stretch_(stretch) {
  if (by_sample) {
    values_ = Matrix(stretch.size(), kept);
    return;
  }
  Indices own(places.begin() + stretch.begin, places.begin() + stretch.end);
  std::erase(own, -1);
  first_place_ = own.empty() ? 0 : own[0];
  values_ = Matrix(std::ssize(own), std::ssize(axes.samples));
}

void Slab::add(Index major, Index minor, double value) {
  const auto [feature, sample] = by_sample_ ? std::pair(minor, major) : std::pair(major, minor);
  if (minor < 0 || minor >= std::ssize(by_sample_ ? axes_.features : axes_.samples)) {
    throw InputError("{}: has a value at index {}, outside its matrix. Write the file anew.",
                     probe_.path.string(), minor);
  }
  if (!(value >= 0 && value < 1e300))
    check_value(probe_, value, axes_.features[feature], axes_.samples[sample]);
  const Index place = places_[feature];
  if (place >= 0)
    (by_sample_ ? values_(sample - stretch_.begin, place)
                : values_(place - first_place_, sample)) += value;
}

MatrixFile assemble(const Probe& probe, const Axes& axes, bool by_sample,
                    const std::function<void(Range, Slab&)>& fill) {
  const Index features = std::ssize(axes.features);
  const Index samples = std::ssize(axes.samples);
  check_size(probe.path, features, samples);
  for (const Names* names : {&axes.aliases, &axes.kinds}) {
    if (!names->empty() && std::ssize(*names) != features) {
      throw InputError("{}: its lists of features differ in length. Write the file anew.",
                       probe.path.string());
    }
  }
  const Indices kept = choose_features(probe, axes);
  Indices places(features, -1);
  for (Index k = 0; k < std::ssize(kept); ++k) places[kept[k]] = k;

  const Blocks blocks{by_sample ? samples : features,
                      std::clamp<Index>((1 << 21) / (by_sample ? features : samples), 8, 128)};
  SourceBuilder builder(probe.context);
  const auto build = [&](Index block) {
    Slab slab(probe, axes, places, std::ssize(kept), by_sample, blocks[block]);
    fill(blocks[block], slab);
    builder.put(block, std::move(slab).take());
  };
  probe.context.for_each(blocks.count(), build, "reading " + probe.path.filename().string());
  Indices starts;
  for (Index block = 0; block <= blocks.count(); ++block) {
    const Index first = blocks[block].begin;
    starts.push_back(by_sample ? first : std::ranges::lower_bound(kept, first) - kept.begin());
  }
  Names names = pick(axes.features, kept);
  return {by_sample ? transposed(builder.finish(starts, axes.samples, std::move(names)))
                    : builder.finish(starts, std::move(names), axes.samples),
          axes.aliases.empty() ? Names() : pick(axes.aliases, kept),
          {axes.features.begin(), axes.features.begin() + std::min<Index>(features, 3)}};
}

MatrixFile assemble_compressed(const Probe& probe, const Axes& axes, bool by_sample,
                               const std::string& group) {
  const Hdf5Reader& file = *probe.hdf5;
  const Indices starts = file.integers(group + "/indptr");
  const Index values = file.shape(group + "/data", 1)[0];
  if (starts.size() != (by_sample ? axes.samples : axes.features).size() + 1 || starts[0] != 0 ||
      !std::ranges::is_sorted(starts) || starts.back() != values ||
      file.shape(group + "/indices", 1)[0] != values ||
      values / 2 > std::ssize(axes.samples) * std::ssize(axes.features)) {
    throw InputError(
        "{}: {}/indptr does not fit the names and the {} values; beyond 2^31 of them it may have "
        "wrapped. Write the file anew, with 64-bit indices.",
        probe.path.string(), group, values);
  }
  return assemble(probe, axes, by_sample, [&](Range stretch, Slab& slab) {
    const Index first = starts[stretch.begin];
    const Blocks pieces{starts[stretch.end] - first, 1 << 20};
    Index major = stretch.begin;
    for (Index piece = 0; piece < pieces.count(); ++piece) {
      const Range range{first + pieces[piece].begin, first + pieces[piece].end};
      const Indices minors = file.integers(group + "/indices", range);
      const Vector numbers = file.numbers(group + "/data", range);
      for (Index k = 0; k < range.size(); ++k) {
        while (starts[major + 1] <= range.begin + k) ++major;
        slab.add(major, minors[k], numbers[k]);
      }
    }
  });
}

}  // namespace decant::io
