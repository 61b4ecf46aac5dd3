#pragma once

// Marks a function of plain loops to be compiled once per instruction set; the loader picks the
// widest that the processor has. ThreadSanitizer cannot run the loader's selection code.
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define DECANT_VECTORISED __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define DECANT_VECTORISED
#endif
