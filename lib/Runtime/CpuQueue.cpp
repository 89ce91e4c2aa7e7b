//===- CpuQueue.cpp - Shares kernels out among threads --------------------===//
//
// A launch is cut into chunks, and each thread has a run of them. One that has
// finished its own takes its neighbours', so uneven tasks and a core that is
// slowed down cost little. A thread goes on to the next launch once every chunk
// of this one is done, whoever did it.
//
//===----------------------------------------------------------------------===//

#include "CpuQueue.h"
#include "Interrupt.h"

#include <algorithm>
#include <atomic>
#include <dlfcn.h>
#include <numeric>
#include <thread>
#include <utility>

using graft::runtime::CpuQueue;

/// About the operations that take as long as waking the other threads, and as
/// long as handing work to one that is awake.
static constexpr int64_t kWorkToWake = 1 << 16, kWorkOfChunk = 1 << 12;
/// The most work that runs at a stretch, with no look for an interrupt.
static constexpr int64_t kMaxWorkOfChunk = 1 << 28;
static constexpr int64_t kChunksPerThread = 24, kMaxChunks = 1 << 15;
static constexpr int64_t kNeighbours = 3;

namespace {
/// Two pools of spinning threads would starve each other, so this is the OpenMP
/// that the process already has, as PyTorch's, or else the system's. With
/// neither, kernels run on the calling thread.
struct OpenMp {
  OpenMp() {
    void *library = dlsym(RTLD_DEFAULT, "GOMP_parallel")
                        ? RTLD_DEFAULT
                        : dlopen("libgomp.so.1", RTLD_NOW);
    auto find = [&](auto &function, const char *name) {
      function = reinterpret_cast<std::decay_t<decltype(function)>>(
          dlsym(library, name));
    };
    find(parallel, "GOMP_parallel");
    find(getThread, "omp_get_thread_num");
    find(getThreads, "omp_get_num_threads");
    find(getMaxThreads, "omp_get_max_threads");
  }

  void (*parallel)(void (*)(void *), void *, unsigned threads,
                   unsigned flags) = nullptr;
  int (*getThread)() = nullptr;
  int (*getThreads)() = nullptr;
  int (*getMaxThreads)() = nullptr;
};

struct alignas(128) Counter {
  std::atomic<int64_t> value{0};
};
} // namespace

static void waitUntil(const Counter &counter, int64_t target) {
  // With more threads than cores, the one that is awaited may need this core.
  constexpr unsigned kSpins = 4000;
  for (unsigned round = 0;
       counter.value.load(std::memory_order_acquire) < target; ++round) {
    if (round >= kSpins)
      std::this_thread::yield();
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
  }
}

/// Gives the next free number in `[begin, end)`, or `end`. Chunks are numbered
/// through all launches, so a cursor only rises and needs no reset.
static int64_t claim(Counter &cursor, int64_t begin, int64_t end) {
  int64_t seen = cursor.value.load(std::memory_order_relaxed);
  while (std::max(seen, begin) < end)
    if (cursor.value.compare_exchange_weak(seen, std::max(seen, begin) + 1,
                                           std::memory_order_relaxed))
      return std::max(seen, begin);
  return end;
}

class CpuQueue::Team {
public:
  Team(CpuQueue &queue, unsigned threads) : queue(queue), cursors(threads) {}

  void work(int64_t thread, int64_t threads) {
    for (auto next = queue.launches.begin(); next != queue.launches.end();) {
      auto launch = std::exchange(next, queue.findEnd(next));
      int64_t first = launch->firstChunk;
      int64_t chunks = next[-1].firstChunk + next[-1].chunks - first;
      // The first thread takes all small launches, whose data it has cached.
      int64_t runs = std::min(threads, chunks), finished = 0;
      int64_t visits = thread < runs ? std::min(runs, 1 + kNeighbours) : 0;
      for (int64_t visit = 0; visit < visits; ++visit) {
        int64_t run = (thread + visit) % runs;
        int64_t begin = first + chunks * run / runs;
        int64_t end = first + chunks * (run + 1) / runs;
        for (int64_t chunk = claim(cursors[run], begin, end); chunk != end;
             chunk = claim(cursors[run], begin, end), ++finished)
          runChunk(findOwner(launch, next, chunk), chunk,
                   /*isCaller=*/thread == 0);
      }
      if (finished)
        done.value.fetch_add(finished, std::memory_order_release);
      waitUntil(done, first + chunks);
      if (launch->fault && *launch->fault)
        return;
    }
  }

  /// Once this is set, chunks are still counted, but not run.
  std::atomic<bool> isStopped = false;

private:
  static const Launch &findOwner(Iterator first, Iterator end, int64_t chunk) {
    return std::partition_point(first, end, [&](const Launch &each) {
      return each.firstChunk <= chunk;
    })[-1];
  }

  void runChunk(const Launch &launch, int64_t number, bool isCaller) {
    if (isStopped.load(std::memory_order_relaxed))
      return;
    int64_t chunk = number - launch.firstChunk, chunks = launch.chunks;
    launch.kernel(&queue.allParameters[launch.firstParameter],
                  launch.tasks * chunk / chunks,
                  launch.tasks * (chunk + 1) / chunks);
    if (isCaller && launch.work >= kWorkToWake && isInterrupted())
      isStopped = true;
  }

  Counter done;
  CpuQueue &queue;
  std::vector<Counter> cursors;
};

void CpuQueue::add(Kernel kernel, const std::vector<int64_t> &parameters,
                   int64_t tasks, int64_t work, const int32_t *fault,
                   bool isJoined) {
  launches.push_back(
      {kernel, allParameters.size(), tasks, work, fault, isJoined});
  allParameters.insert(allParameters.end(), parameters.begin(),
                       parameters.end());
  if (isJoined || (tasks > 1 && work >= 2 * kWorkOfChunk))
    sharedWork += static_cast<double>(work);
}

CpuQueue::Iterator CpuQueue::findEnd(Iterator first) {
  return std::find_if(first + 1, launches.end(),
                      [](const Launch &each) { return !each.isJoined; });
}

/// Joined launches divide the chunks that one alone would have by their work.
void CpuQueue::cutIntoChunks(int64_t threads) {
  int64_t number = 0;
  for (auto launch = launches.begin(); launch != launches.end();) {
    auto end = findEnd(launch);
    double total =
        std::accumulate(launch, end, 0.0, [](double sum, const Launch &each) {
          return sum + static_cast<double>(each.work);
        });
    for (; launch != end; ++launch) {
      double part = total > 0 ? static_cast<double>(launch->work) / total : 0;
      auto fair = static_cast<int64_t>(
          part * static_cast<double>(threads * kChunksPerThread));
      int64_t shares =
          threads > 1 ? std::min(launch->work / kWorkOfChunk, fair) : 1;
      launch->chunks =
          std::clamp<int64_t>(std::max(shares, launch->work / kMaxWorkOfChunk),
                              1, std::min(launch->tasks, kMaxChunks));
      launch->firstChunk = std::exchange(number, number + launch->chunks);
    }
  }
}

void CpuQueue::clear() {
  launches.clear();
  allParameters.clear();
  sharedWork = 0;
}

void CpuQueue::run(unsigned threads) {
  static const OpenMp openMp;
  if (launches.empty())
    return;
  if (!openMp.parallel || sharedWork < kWorkToWake)
    threads = 1;
  else if (!threads)
    threads = openMp.getMaxThreads();
  cutIntoChunks(threads);
  Team team(*this, threads);
  auto work = [](void *shared) {
    static_cast<Team *>(shared)->work(openMp.getThread(), openMp.getThreads());
  };
  if (threads > 1)
    openMp.parallel(work, &team, threads, 0);
  else
    team.work(0, 1);
  clear();
  if (team.isStopped)
    failAsInterrupted();
}
