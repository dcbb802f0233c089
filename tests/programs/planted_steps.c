// Loops of steps, each with a planted limit, in which a change can really be made.
//
// Usage: planted-steps SCENE [steps=COUNT] [NAME=FACTOR]...
//
// NAME=FACTOR scales the time of a function or a kernel, as `report --what-if` imagines doing. The
// program prints the ns from its first launch to the end of its last work, by its own clock.
//
// It is compiled without optimisation, so that each function keeps its frame and its name.
#include <CL/cl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#ifdef WITH_MPI
#include <mpi.h>
#endif

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

enum { kPrefetchedBatches = 2, kRareStep = 17 };

static struct {
  const char* name;
  double value;
} settings[] = {{"steps", 30},     {"embed", 1},        {"forward", 1},     {"side_branch", 1},
                {"update", 1},     {"decode_batch", 1}, {"log_metrics", 1}, {"build_inputs", 1},
                {"print_loss", 1}, {"extra_work", 1},   {"rare_path", 1},   {"dispatch_op", 1}};

static cl_command_queue queue, side_queue;
static cl_kernel embed, forward, side_branch, update;
static cl_mem loss;
static int steps, rank;
static long first_launch_ns;

static void require(bool ok, const char* complaint) {
  if (ok) return;
  fprintf(stderr, "planted-steps: %s\n", complaint);
  exit(1);
}

static void check(cl_int status) { require(status == CL_SUCCESS, "an OpenCL call failed"); }

static double* setting(const char* name) {
  for (size_t i = 0; i < COUNT(settings); ++i)
    if (strcmp(settings[i].name, name) == 0) return &settings[i].value;
  fprintf(stderr, "planted-steps: nothing is named %s\n", name);
  exit(2);
}

static long scaled_ns(const char* name, double ms) { return (long)(ms * 1e6 * *setting(name)); }

static long now_ns(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000000000 + time.tv_nsec;
}

// Spins until a deadline, which a busy host delays less than it would a fixed amount of work. It
// is a macro so that the function that uses it is the innermost of ours on the stack.
#define WORK(ms)                                            \
  const long deadline = now_ns() + scaled_ns(__func__, ms); \
  struct timespec time;                                     \
  do clock_gettime(CLOCK_MONOTONIC, &time);                 \
  while (time.tv_sec * 1000000000 + time.tv_nsec < deadline)

static void decode_batch(double ms) { WORK(ms); }
static void log_metrics(double ms) { WORK(ms); }
static void build_inputs(double ms) { WORK(ms); }
static void rare_path(double ms) { WORK(ms); }
static void dispatch_op(double ms) { WORK(ms); }

// Each rank has a device of its own, if POCL_DEVICES lists enough of them.
static void open_device(void) {
  cl_platform_id platform = NULL;
  cl_device_id devices[2];
  cl_uint count = 0;
  check(clGetPlatformIDs(1, &platform, NULL));
  check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, COUNT(devices), devices, &count));
  cl_device_id device = devices[count > 1 ? rank % COUNT(devices) : 0];
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  queue = clCreateCommandQueue(context, device, 0, NULL);
  side_queue = clCreateCommandQueue(context, device, 0, NULL);
  const char* source = "#include \"" KERNELS "\"";
  cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
  check(clBuildProgram(program, 1, &device, "", NULL, NULL));
  embed = clCreateKernel(program, "embed", NULL);
  forward = clCreateKernel(program, "forward", NULL);
  side_branch = clCreateKernel(program, "side_branch", NULL);
  update = clCreateKernel(program, "update", NULL);
  loss = clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof(float), NULL, NULL);
}

// The kernel starts once `after` is complete, and `done` receives its event. Both may be NULL.
static void launch_on(cl_command_queue target, cl_kernel kernel, double ms, const cl_event* after,
                      cl_event* done) {
  char name[32];
  check(clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, sizeof name, name, NULL));
  const cl_long ns = scaled_ns(name, ms);
  check(clSetKernelArg(kernel, 0, sizeof ns, &ns));
  if (first_launch_ns == 0) first_launch_ns = now_ns();
  check(clEnqueueTask(target, kernel, after != NULL, after, done));
}

static void launch(cl_kernel kernel, double ms) { launch_on(queue, kernel, ms, NULL, NULL); }

static void read_loss(void) {
  float value = 0;
  check(clEnqueueReadBuffer(queue, loss, CL_TRUE, 0, sizeof value, &value, 0, NULL, NULL));
}

static sem_t free_slots, ready_batches;

static void* loader_thread(void* decode_ms) {
  for (int step = 0; step < steps; ++step) {
    sem_wait(&free_slots);
    decode_batch(*(const double*)decode_ms);
    sem_post(&ready_batches);
  }
  return NULL;
}

static void next_batch(void) {
  sem_wait(&ready_batches);
  sem_post(&free_slots);
}

static void train_with_loader(double decode_ms, double forward_ms) {
  sem_init(&free_slots, 0, kPrefetchedBatches);
  sem_init(&ready_batches, 0, 0);
  pthread_t loader;
  require(pthread_create(&loader, NULL, loader_thread, &decode_ms) == 0, "cannot start a thread");
  for (int step = 0; step < steps; ++step) {
    next_batch();
    launch(forward, forward_ms);
    read_loss();
  }
  pthread_join(loader, NULL);
}

static void slow_loader(void) { train_with_loader(24, 9); }

// The loader keeps ahead, until the kernel gets faster.
static void hidden_loader(void) { train_with_loader(14, 24); }

// The host's work costs nothing, until the kernel gets faster.
static void hidden_host(void) {
  for (int step = 0; step < steps; ++step) {
    launch(forward, 24);
    log_metrics(14);
    read_loss();
  }
}

// A wait cannot be scaled, so only a factor of 0 changes this.
static void print_loss(void) {
  if (*setting(__func__) != 0) check(clFinish(queue));
}

// Without the wait, the host would build the next inputs while the kernel runs.
static void needless_wait(void) {
  for (int step = 0; step < steps; ++step) {
    build_inputs(10);
    launch(forward, 14);
    print_loss();
  }
}

// After embed, forward and side_branch run at once on two queues, and update needs both.
static void two_queues(void) {
  for (int step = 0; step < steps; ++step) {
    cl_event embedded = NULL, branched = NULL;
    launch_on(queue, embed, 6, NULL, &embedded);
    launch_on(side_queue, side_branch, 16, &embedded, &branched);
    launch(forward, 8);
    launch_on(queue, update, 2, &branched, NULL);
    read_loss();
    clReleaseEvent(embedded);
    clReleaseEvent(branched);
  }
}

static void rare_stall(void) {
  for (int step = 0; step < steps; ++step) {
    launch(forward, 12);
    read_loss();
    if (step == kRareStep) rare_path(250);
    launch(update, 4);
  }
}

// The host stays one step ahead, so the device always has work.
static void healthy(void) {
  cl_event previous = NULL;
  for (int step = 0; step < steps; ++step) {
    cl_event done = NULL;
    build_inputs(2);
    launch(forward, 16);
    launch_on(queue, update, 6, NULL, &done);
    if (previous != NULL) {
      check(clWaitForEvents(1, &previous));
      clReleaseEvent(previous);
    }
    previous = done;
  }
  clReleaseEvent(previous);
}

// The kernels return at once, and the host needs 100 us to get to the next, as a framework may.
static void tiny_kernels(void) {
  for (int step = 0; step < steps; ++step) {
    launch(embed, 0);
    for (int layer = 0; layer < 200; ++layer) {
      dispatch_op(0.1);
      launch(forward, 0);
    }
    launch(update, 0);
    read_loss();
  }
}

// Nothing overlaps, so scaling all three parts scales the step.
static void serial(void) {
  for (int step = 0; step < steps; ++step) {
    build_inputs(6);
    launch(forward, 12);
    launch(update, 4);
    read_loss();
  }
}

#ifdef WITH_MPI
static void extra_work(double ms) { WORK(ms); }

static void average_gradients(void) {
  float gradient = 1;
  MPI_Allreduce(MPI_IN_PLACE, &gradient, 1, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
}

// Rank 1 has more to do than the others, which wait for it at each step.
static void slow_rank(void) {
  MPI_Barrier(MPI_COMM_WORLD);
  for (int step = 0; step < steps; ++step) {
    if (rank == 1) extra_work(14);
    launch(forward, 10);
    read_loss();
    average_gradients();
    launch(update, 2);
    check(clFinish(queue));
  }
}
#endif

static const struct {
  const char* name;
  void (*run)(void);
} kScenes[] = {
    {"slow_loader", slow_loader}, {"hidden_loader", hidden_loader},
    {"hidden_host", hidden_host}, {"needless_wait", needless_wait},
    {"two_queues", two_queues},   {"rare_stall", rare_stall},
    {"healthy", healthy},         {"tiny_kernels", tiny_kernels},
    {"serial", serial},
#ifdef WITH_MPI
    {"slow_rank", slow_rank},
#endif
};

int main(int argc, char** argv) {
  require(argc > 1, "name a scene");
  size_t scene = 0;
  while (scene < COUNT(kScenes) && strcmp(kScenes[scene].name, argv[1]) != 0) ++scene;
  require(scene < COUNT(kScenes), "there is no such scene");
  for (int i = 2; i < argc; ++i) {
    const char* name = strsep(&argv[i], "=");
    require(argv[i] != NULL, "a change is written NAME=FACTOR");
    *setting(name) = strtod(argv[i], NULL);
  }
  steps = (int)*setting("steps");

#ifdef WITH_MPI
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
#endif
  open_device();
  kScenes[scene].run();
  check(clFinish(queue));
  printf("%ld\n", now_ns() - first_launch_ns);
#ifdef WITH_MPI
  MPI_Finalize();
#endif
  return 0;
}
