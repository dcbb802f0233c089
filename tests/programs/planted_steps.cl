// The kernels of planted_steps.c and planted_steps.py, for PoCL on x86-64.
//
// They sleep instead of computing. So, like a real GPU's, they take the same time whatever the
// host is doing, and leave its CPUs free. PoCL does not link kernels with libc, so they make the
// system call themselves.
void take(long ns) {
  if (ns == 0) return;
  long length[2] = {ns / 1000000000, ns % 1000000000};
  long number = 35;  // nanosleep
  __asm__ volatile("syscall" : "+a"(number) : "D"(length), "S"(0L) : "rcx", "r11", "memory");
}

kernel void embed(long ns) { take(ns); }
kernel void forward(long ns) { take(ns); }
kernel void side_branch(long ns) { take(ns); }
kernel void update(long ns) { take(ns); }
