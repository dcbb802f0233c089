#include "counters/sources/bpf_programs.h"

#ifdef WEAVE_WITH_BPF

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>

#include <cstdlib>
#include <utility>

#include "base/error.h"

namespace weave::sources {
namespace {

// libbpf's messages would only confuse a user who has a fallback, so they are off by default.
void set_up_libbpf_log() {
  const libbpf_print_fn_t to_stderr = [](libbpf_print_level, const char* format,
                                         va_list arguments) {
    return vfprintf(stderr, format, arguments);
  };
  [[maybe_unused]] static const libbpf_print_fn_t replaced =
      libbpf_set_print(getenv("LIBBPF_LOG_LEVEL") != nullptr ? to_stderr : nullptr);
}

}  // namespace

KernelTypes::KernelTypes() {
  set_up_libbpf_log();
  types_ = btf__load_vmlinux_btf();
  if (types_ == nullptr) throw Error("BPF needs a kernel with CONFIG_DEBUG_INFO_BTF");
}

KernelTypes::~KernelTypes() { btf__free(types_); }

bool KernelTypes::has_tracepoint(const char* name) const {
  const std::string type = fmt::format("btf_trace_{}", name);
  return btf__find_by_name_kind(types_, type.c_str(), BTF_KIND_TYPEDEF) > 0;
}

size_t KernelTypes::count_arguments(const char* function) const {
  const int id = btf__find_by_name_kind(types_, function, BTF_KIND_FUNC);
  if (id <= 0) return 0;
  const uint32_t prototype = btf__type_by_id(types_, static_cast<uint32_t>(id))->type;
  return btf_vlen(btf__type_by_id(types_, prototype));
}

void BpfPrograms::Release::operator()(bpf_object* object) const { bpf_object__close(object); }
void BpfPrograms::Release::operator()(bpf_link* link) const { bpf_link__destroy(link); }
void BpfPrograms::Release::operator()(ring_buffer* rings) const { ring_buffer__free(rings); }

BpfPrograms::BpfPrograms(std::string_view object, Names optional_programs,
                         const char* omitted_map) {
  set_up_libbpf_log();
  object_.reset(bpf_object__open_mem(object.data(), object.size(), nullptr));
  if (!object_) throw system_error("cannot open the BPF programs");
  for (const char* name : optional_programs) bpf_program__set_autoload(program(name), true);
  if (omitted_map != nullptr)
    bpf_map__set_autocreate(bpf_object__find_map_by_name(object_.get(), omitted_map), false);
  if (bpf_object__load(object_.get()) == 0) return;
  if (errno == EPERM) throw Error("BPF needs root");
  if (errno == EACCES) throw Error("this kernel's verifier refuses our BPF programs");
  throw system_error("BPF needs Linux 5.10 with BTF");
}

BpfPrograms::~BpfPrograms() = default;

bpf_program* BpfPrograms::program(const char* name) const {
  return bpf_object__find_program_by_name(object_.get(), name);
}

int BpfPrograms::program_fd(const char* name) const { return bpf_program__fd(program(name)); }

int BpfPrograms::map_fd(const char* name) const {
  return bpf_object__find_map_fd_by_name(object_.get(), name);
}

int BpfPrograms::attach(const char* name) {
  bpf_link* link = bpf_program__attach(program(name));
  if (link == nullptr) throw system_error(fmt::format("cannot attach the BPF program {}", name));
  return bpf_link__fd(links_.emplace_back(link).get());
}

// With nothing to print, a read returns only when the iterator has finished.
void BpfPrograms::run_iterator(int link_fd) {
  const Fd iterator(bpf_iter_create(link_fd));
  char unused = 0;
  while (read(iterator.get(), &unused, 1) < 0) {
    if (errno != EAGAIN && errno != EINTR) throw system_error("cannot walk the tasks with BPF");
  }
}

void BpfPrograms::listen(const char* ring, OnMessage on_message) {
  const auto call_listener = [](void* listener, void* message, size_t size) {
    (*static_cast<OnMessage*>(listener))({static_cast<const std::byte*>(message), size});
    return 0;
  };
  OnMessage* listener =
      listeners_.emplace_back(std::make_unique<OnMessage>(std::move(on_message))).get();
  if (!rings_) {
    rings_.reset(ring_buffer__new(map_fd(ring), call_listener, listener, nullptr));
    if (rings_) return;
  } else if (ring_buffer__add(rings_.get(), map_fd(ring), call_listener, listener) == 0) {
    return;
  }
  throw system_error("cannot map the BPF ring");
}

void BpfPrograms::read_rings() { ring_buffer__consume(rings_.get()); }

}  // namespace weave::sources

#endif
