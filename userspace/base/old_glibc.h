// What the headers of glibc 2.28, as in RHEL 8, lack.
#pragma once

#include <sys/mman.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <unistd.h>

// A kernel that does not know one of these flags refuses the call, and each caller allows for that.
#ifndef MADV_POPULATE_READ
#define MADV_POPULATE_READ 22
#define MADV_POPULATE_WRITE 23
#endif
#ifndef GRND_INSECURE
#define GRND_INSECURE 4
#endif

#if !__GLIBC_PREREQ(2, 30)
static inline pid_t gettid() { return static_cast<pid_t>(syscall(SYS_gettid)); }
#endif
