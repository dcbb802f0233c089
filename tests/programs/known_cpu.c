// Debian 11's PoCL compiles nothing on a CPU that is newer than its LLVM. Preloaded, this replaces
// llvm::sys::getHostCPUName(), and names a CPU that every LLVM knows.
struct string_ref {
  const char* data;
  unsigned long length;
};

struct string_ref host_cpu_name(void) __asm__("_ZN4llvm3sys14getHostCPUNameEv");

struct string_ref host_cpu_name(void) {
  static const char kName[] = "x86-64";
  return (struct string_ref){.data = kName, .length = sizeof kName - 1};
}
