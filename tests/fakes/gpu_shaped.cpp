// A program shaped like one of HIP or CUDA. Usage: PROGRAM STEPS [kill]
//
// On each of two threads and GPUs, a step is a range with a copy, a kernel and a graph of three.
#include <sys/wait.h>

#include <csignal>
#include <thread>

#include "runtime.h"

int main(int argc, char** argv) {
  using namespace std::chrono_literals;
  const long steps = argc > 1 ? strtol(argv[1], nullptr, 10) : 10;
  fake::start();
  const auto run = [&](unsigned gpu) {
    for (int step = 0; step < steps; ++step) {
      std::string name = "step";
      fake::push(name.c_str());
      name.assign("gone");
      fake::copy_to(gpu, 4096);
      fake::launch(gpu, "_Z4gemmIfEvPT_", 1);
      fake::launch(gpu, "in_graph", 3);
      fake::pop();
      std::this_thread::sleep_for(2ms);
    }
  };
  std::thread other(run, 1);
  run(0);
  other.join();
  fake::mark("done");
  // A child must not send its parent's records again.
  if (fork() == 0) exit(0);
  wait(nullptr);
  if (argc > 2) {
    std::this_thread::sleep_for(1s);
    raise(SIGKILL);
  }
  puts("finished");
}
