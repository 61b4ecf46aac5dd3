// A libFuzzer target for the parser that DECANT_PARSER names. It works in the current folder.
#include "decant/core/error.hpp"
#include "decant/core/log.hpp"
#include "support/parsers.hpp"

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names
extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  decant::log::set_level(decant::log::Level::nothing);
  decant::test::write_file("corpus/example", decant::test::parsers().at(DECANT_PARSER).example);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* bytes, size_t size) {
  try {
    decant::test::parsers().at(DECANT_PARSER).read("files", {bytes, size});
  } catch (const decant::InputError&) {  // a clean refusal is a pass
  }
  decant::log::take_notes();
  return 0;
}
// NOLINTEND(readability-identifier-naming)
