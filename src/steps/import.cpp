#include "steps/declarations.hpp"

namespace decant::steps {
namespace {

void run(const Job& job, const io::BulkOptions& options) {
  io::import_bulk(job.context, bulk_request(job, options), job.output);
}

}  // namespace

Step import_step() {
  return make_step(
      {.name = "import",
       .summary = "Store a cohort once, as a fast --bulk for any step.",
       .inputs = with_bulk_inputs(
           {{"depth", "Like the bulk: the reads behind each beta.", Input::Count::any}})},
      run);
}

}  // namespace decant::steps
