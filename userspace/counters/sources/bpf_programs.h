// Loads a BPF object into the kernel, and keeps its programs attached.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "base/file.h"

struct bpf_link;
struct bpf_object;
struct bpf_program;
struct btf;
struct ring_buffer;

namespace weave::sources {

// These classes exist only in a build with BPF. Their methods throw Error.

// Tells a loader which of its programs and maps suit the running kernel, from that kernel's BTF.
class KernelTypes {
 public:
  KernelTypes();
  KernelTypes(const KernelTypes&) = delete;
  ~KernelTypes();

  bool has_tracepoint(const char* name) const;
  // Returns 0 if there is no such function.
  size_t count_arguments(const char* function) const;

 private:
  btf* types_;
};

class BpfPrograms {
 public:
  using Names = std::span<const char* const>;
  using OnMessage = std::function<void(Bytes)>;

  // `optional_programs` are loaded in addition to those that are loaded by default.
  // `omitted_map` is not created, and the verifier must find no use of it.
  explicit BpfPrograms(std::string_view object, Names optional_programs = {},
                       const char* omitted_map = nullptr);
  ~BpfPrograms();

  int program_fd(const char* name) const;
  int map_fd(const char* name) const;

  // Returns the link's descriptor.
  int attach(const char* name);
  // Runs an attached iterator that prints nothing.
  static void run_iterator(int link_fd);

  // Makes read_rings() hand each message of that ring buffer to `on_message`.
  void listen(const char* ring, OnMessage on_message);
  void read_rings();

 private:
  struct Release {
    void operator()(bpf_object* object) const;
    void operator()(bpf_link* link) const;
    void operator()(ring_buffer* rings) const;
  };

  bpf_program* program(const char* name) const;

  std::unique_ptr<bpf_object, Release> object_;
  std::vector<std::unique_ptr<bpf_link, Release>> links_;
  std::vector<std::unique_ptr<OnMessage>> listeners_;
  std::unique_ptr<ring_buffer, Release> rings_;
};

}  // namespace weave::sources
