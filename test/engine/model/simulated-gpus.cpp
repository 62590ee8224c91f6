// A ggml backend whose GPUs have a limited memory, and compute on the CPU. llama.cpp loads it from GGML_BACKEND_PATH.
//
// SIMULATED_GPUS gives the backend's name, and then each device's kind, its bytes, and the bytes that other programs
// hold: "Vulkan integrated 16000000000 0 discrete 8000000000 500000000". An allocation that does not fit fails.
// The file SIMULATED_PEAKS receives the most bytes that this process has held of each device.

#include <algorithm>
#include <cstdlib>
#include <deque>
#include <fstream>
#include <sstream>
#include <string>
#include <sys/mman.h>
#include "ggml-backend-impl.h"

struct Gpu {
  std::string name;
  bool is_integrated;
  size_t total, others, held, peak;
  ggml_backend_device device;
  ggml_backend_buffer_type memory, pinned_memory;
};

static std::string backend_name;
static std::deque<Gpu> gpus;
static ggml_backend_reg reg;
static ggml_guid guid;

static Gpu &gpu_of(ggml_backend_dev_t device) { return *(Gpu *)device->context; }
static size_t free_bytes(const Gpu &gpu) { return gpu.total - gpu.others - gpu.held; }
static ggml_backend_dev_t cpu() { return ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_CPU); }

static ggml_backend_buffer_t allocate(ggml_backend_buffer_type_t type, size_t size) {
  Gpu &gpu = gpu_of(type->device);
  if (size > free_bytes(gpu)) return nullptr;
  gpu.held += size;
  gpu.peak = std::max(gpu.peak, gpu.held);
  std::ofstream peaks(getenv("SIMULATED_PEAKS"));
  for (const Gpu &each : gpus) peaks << each.peak << " ";

  // Pages take real memory only once they are written.
  void *data = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  ggml_backend_buffer_t buffer = ggml_backend_cpu_buffer_from_ptr(data, size);
  buffer->buft = type;
  buffer->iface.free_buffer = [](ggml_backend_buffer_t freed) {
    gpu_of(freed->buft->device).held -= freed->size;
    munmap(freed->context, freed->size);
  };
  return buffer;
}

static ggml_backend_t start_backend(ggml_backend_dev_t device, const char *) {
  ggml_backend_t worker = ggml_backend_dev_init(cpu(), nullptr);
  void *set_threads = ggml_backend_reg_get_proc_address(cpu()->reg, "ggml_backend_set_n_threads");
  ((ggml_backend_set_n_threads_t)set_threads)(worker, 1);

  ggml_backend_i methods = {};
  methods.get_name = [](ggml_backend_t backend) { return gpu_of(backend->device).name.c_str(); };
  methods.graph_compute = [](ggml_backend_t backend, ggml_cgraph *graph) {
    return ggml_backend_graph_compute((ggml_backend_t)backend->context, graph);
  };
  methods.free = [](ggml_backend_t backend) {
    ggml_backend_free((ggml_backend_t)backend->context);
    delete backend;
  };
  return new ggml_backend{&guid, methods, device, worker};
}

// As real GPUs do, it borrows the CPU's weights for a batch of 32 tokens or more, which takes working memory.
static bool borrows_weights(ggml_backend_dev_t, const ggml_tensor *op) {
  if (op->op == GGML_OP_GET_ROWS) return false;
  if (op->op == GGML_OP_MUL_MAT_ID) return op->ne[2] >= 32;
  return (op->op == GGML_OP_MUL_MAT ? op->ne[1] : ggml_nrows(op)) >= 32;
}

static void set_up(Gpu &gpu) {
  gpu.device = {{}, &reg, &gpu};
  ggml_backend_device_i &methods = gpu.device.iface;
  methods.get_name = methods.get_description = [](ggml_backend_dev_t device) { return gpu_of(device).name.c_str(); };
  methods.get_memory = [](ggml_backend_dev_t device, size_t *free, size_t *total) {
    *free = free_bytes(gpu_of(device));
    *total = gpu_of(device).total;
  };
  methods.get_type = [](ggml_backend_dev_t device) {
    return gpu_of(device).is_integrated ? GGML_BACKEND_DEVICE_TYPE_IGPU : GGML_BACKEND_DEVICE_TYPE_GPU;
  };
  methods.get_props = [](ggml_backend_dev_t device, ggml_backend_dev_props *props) {
    props->type = ggml_backend_dev_type(device);
  };
  methods.init_backend = start_backend;
  methods.get_buffer_type = [](ggml_backend_dev_t device) { return &gpu_of(device).memory; };
  methods.get_host_buffer_type = [](ggml_backend_dev_t device) { return &gpu_of(device).pinned_memory; };
  methods.supports_op = [](ggml_backend_dev_t, const ggml_tensor *op) { return ggml_backend_dev_supports_op(cpu(), op); };
  methods.supports_buft = [](ggml_backend_dev_t device, ggml_backend_buffer_type_t type) {
    return type == &gpu_of(device).memory;
  };
  methods.offload_op = borrows_weights;

  gpu.pinned_memory = {ggml_backend_cpu_buffer_type()->iface, &gpu.device, nullptr};
  gpu.memory = gpu.pinned_memory;
  gpu.memory.iface.get_name = [](ggml_backend_buffer_type_t type) { return gpu_of(type->device).name.c_str(); };
  gpu.memory.iface.alloc_buffer = allocate;
  gpu.memory.iface.is_host = nullptr;
}

extern "C" ggml_backend_reg_t ggml_backend_init() {
  if (!gpus.empty()) return &reg;
  std::istringstream words(getenv("SIMULATED_GPUS"));
  words >> backend_name;
  std::string kind;
  for (size_t total, others; words >> kind >> total >> others;) {
    gpus.push_back({"GPU " + std::to_string(gpus.size()), kind == "integrated", total, others});
    set_up(gpus.back());
  }
  reg.api_version = GGML_BACKEND_API_VERSION;
  reg.iface.get_name = [](ggml_backend_reg_t) { return backend_name.c_str(); };
  reg.iface.get_device_count = [](ggml_backend_reg_t) { return gpus.size(); };
  reg.iface.get_device = [](ggml_backend_reg_t, size_t index) { return &gpus[index].device; };
  return &reg;
}
