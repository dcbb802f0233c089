/* Uses all of weave.h from C, in known amounts. */
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>
#include <weave.h>

int main(void) {
  printf("recording=%d\n", weave_recording());
  fflush(stdout);

  struct weave_range outer = weave_range_begin("outer");
  for (int step = 0; step < 5; ++step) {
    struct weave_range range = weave_range_begin("step");
    usleep(20000);
    weave_counter_add("images", 32, "images");
    weave_gauge_set("loss", 0.125 * step, NULL);
    weave_range_end(&range);
    weave_range_end(&range);
  }
  weave_range_end(&outer);
  weave_gauge_set("loss", NAN, NULL);
  weave_range_begin("never ended");

  if (fork() == 0) {
    for (int fd = 3; fd < 64; ++fd) close(fd);
    errno = EDOM;
    weave_mark("child without descriptors");
    _exit(errno == EDOM ? 0 : 1);
  }
  int status = 1;
  wait(&status);
  weave_mark("esc\033[31m");
  return status != 0;
}
