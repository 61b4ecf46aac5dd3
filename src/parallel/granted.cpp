#include "parallel/granted.hpp"

#include <sched.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>

#include "parallel/communicator.hpp"

namespace decant {
namespace {

/// Lowers `limit` to `other`, where that is a limit at all.
void cap(Index& limit, Index other) {
  if (other > 0) limit = std::min(limit, other);
}

Index container_cores() {
  Index quota = 0;
  Index period = 0;
  std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period;
  return period > 0 ? (quota + period - 1) / period : 0;
}

Index container_memory() {
  Index bytes = 0;
  std::ifstream("/sys/fs/cgroup/memory.max") >> bytes;
  return bytes;
}

}  // namespace

Resources granted_resources(const Communicator& communicator) {
  cpu_set_t cores;
  CPU_ZERO(&cores);
  ::sched_getaffinity(0, sizeof cores, &cores);
  const Index own_cores = CPU_COUNT(&cores);
  const int neighbours = communicator.share_with_node(writable_bytes_of(std::span(&cores, 1)));

  Index node_cores = CPU_COUNT(&cores);
  cap(node_cores, container_cores());
  cap(node_cores, environment_number("SLURM_CPUS_ON_NODE"));
  Index threads = std::max<Index>(1, std::min(own_cores, node_cores / neighbours));
  cap(threads, environment_number("SLURM_CPUS_PER_TASK"));

  // Half of a machine that nobody has divided up, since other programs run on it too.
  Index node_memory = ::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGE_SIZE) / 2;
  cap(node_memory, container_memory());
  cap(node_memory, environment_number("SLURM_MEM_PER_NODE") << 20);
  cap(node_memory, node_cores * environment_number("SLURM_MEM_PER_CPU") << 20);

  std::error_code no_temporary_folder;
  return {threads, node_memory / neighbours,
          std::filesystem::temp_directory_path(no_temporary_folder)};
}

}  // namespace decant
