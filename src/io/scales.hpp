#pragma once

#include "decant/core/source.hpp"

namespace decant::io {

/// What a spread of a matrix's values says about their scale.
class ValueProfile {
 public:
  ValueProfile(Vector values, Index features);
  explicit ValueProfile(const Source& source);

  double largest() const { return largest_; }
  bool is_whole() const { return whole_; }
  bool looks_like_betas() const;
  /// Linear expression spans orders of magnitude; its logarithms stay below 30. Beside a matrix
  /// that is plainly linear, that alone is enough.
  bool looks_logged(bool beside_linear) const;

 private:
  Index features_;
  double largest_ = 0;
  double mean_ = 0;
  double median_ = 0;  ///< Of the positive values.
  bool whole_ = true;
};

/// "auto", "linear", and the scales that `on_linear_scale` undoes.
Names scale_names();
/// What undoes a scale; null for "auto" and "linear".
using Unscale = double (*)(double);
Unscale unscale_of(const std::string& scale);

SourcePtr on_linear_scale(SourcePtr source, const std::string& scale);

}  // namespace decant::io
