#include "decant/core/log.hpp"
#include "decant/core/text.hpp"
#include "decant/io/sample_sheet.hpp"
#include "decant/methods/composition.hpp"
#include "steps/declarations.hpp"
#include "steps/evidence.hpp"
#include "steps/joined_sheet.hpp"

namespace decant::steps {
namespace {

struct Options {
  std::string test;
  std::string baseline;
  Names covariates;
  std::string subject;

  OptionTable table() {
    return {{"test", &test, "The sheet's column to test: numbers, dates or levels."},
            {"baseline", &baseline,
             "The level that the others are set against; by default the first in the alphabet."},
            {"covariates", &covariates, "Columns to adjust for."},
            {"subject", &subject, "A column that says which samples are of one subject."}};
  }
};

void run(const Job& job, const Options& options) {
  require_option("test", options.test);
  const Evidence evidence = read_evidence(job.context, job.input("fractions"));
  const JoinedSheet joined(job.input("samples"), evidence.samples);
  Table terms = io::encode_column(joined.sheet, options.test, joined.rows,
                                  {.is_tested = true, .baseline = options.baseline});
  const Names contrasts = terms.rows;
  for (const std::string& covariate : options.covariates) {
    const Table more = io::encode_column(joined.sheet, covariate, joined.rows);
    terms.rows.insert(terms.rows.end(), more.rows.begin(), more.rows.end());
    terms.values.append_rows(more.values);
  }
  terms.columns = evidence.samples;
  const composition::Result result = composition::regress(
      job.context, {evidence.result, std::move(terms), std::ssize(contrasts),
                    options.subject.empty() ? Labelling() : joined.labels(options.subject)});
  log::notice("used {} of {}", result.samples, count_of(evidence.result.size(), "sample"));
  const Names& types = evidence.types;
  job.output.records(
      "composition",
      {{"type", types}, {"contrast", contrasts}, {"effect"}, {"se"}, {"p"}, {"q"}, {"points"}},
      result.effects.pick_columns(Indices{1, 0, 2, 3, 4, 5, 6}));
  job.output.records("proportionality",
                     {{"type", types}, {"other", types}, {"log_ratio_variance"}, {"rho"}},
                     result.pairs);
}

}  // namespace

Step associate_step() {
  return make_step(
      {.name = "associate",
       .summary = "Test which types change with a column of the sample sheet.",
       .inputs = {{"fractions", "The folder of a step that estimated them, or a table."},
                  {"samples", "The sample sheet."}},
       .tables = {"composition.tsv", "proportionality.tsv"}},
      run);
}

}  // namespace decant::steps
