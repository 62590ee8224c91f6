// A ggml backend with one GPU that takes on no work, so that a model runs on the CPU while it is in use.
// NAME is the backend's, such as "CUDA". ABORTS_AT_START, ABORTS_AT_BATCH and HAS_NO_DEVICE each give it a fault.
// BESIDE_INTEGRATED lists an integrated GPU before the card, and ONLY_INTEGRATED lists that alone.
// With FIRST_BATCH_SECONDS it takes the work, spends that long on the first batch, and computes nothing.

#include <cstdlib>
#include <unistd.h>
#include <vector>
#include "ggml-backend-impl.h"

#if defined(ABORTS_AT_BATCH) || defined(FIRST_BATCH_SECONDS)
const bool takes_work = true;
#else
const bool takes_work = false;
#endif

static ggml_backend_reg reg;
static ggml_backend_device device, integrated;
static ggml_guid guid;

#if defined(HAS_NO_DEVICE)
static std::vector<ggml_backend_dev_t> devices = {};
#elif defined(BESIDE_INTEGRATED)
static std::vector<ggml_backend_dev_t> devices = {&integrated, &device};
#elif defined(ONLY_INTEGRATED)
static std::vector<ggml_backend_dev_t> devices = {&integrated};
#else
static std::vector<ggml_backend_dev_t> devices = {&device};
#endif

static ggml_backend_t start_backend(ggml_backend_dev_t owner, const char *) {
  ggml_backend_i methods = {};
  methods.get_name = [](ggml_backend_t) { return NAME; };
  methods.free = [](ggml_backend_t backend) { delete backend; };
  methods.graph_compute = [](ggml_backend_t, ggml_cgraph *) -> ggml_status {
#ifdef FIRST_BATCH_SECONDS
    static const auto once = sleep(FIRST_BATCH_SECONDS);
    return GGML_STATUS_SUCCESS;
#endif
    abort();
  };
  return new ggml_backend{&guid, methods, owner, nullptr};
}

extern "C" ggml_backend_reg_t ggml_backend_init() {
#ifdef ABORTS_AT_START
  abort();
#endif
  device.reg = &reg;
  device.iface.get_name = [](ggml_backend_dev_t) { return NAME "0"; };
  device.iface.get_description = [](ggml_backend_dev_t) { return "Idle " NAME " card"; };
  device.iface.get_memory = [](ggml_backend_dev_t, size_t *free, size_t *total) { *free = *total = 8000000000; };
  device.iface.get_type = [](ggml_backend_dev_t) { return GGML_BACKEND_DEVICE_TYPE_GPU; };
  device.iface.get_props = [](ggml_backend_dev_t, ggml_backend_dev_props *props) {
    props->type = GGML_BACKEND_DEVICE_TYPE_GPU;
  };
  device.iface.init_backend = start_backend;
  device.iface.get_buffer_type = [](ggml_backend_dev_t) { return ggml_backend_cpu_buffer_type(); };
  device.iface.supports_op = [](ggml_backend_dev_t, const ggml_tensor *) { return takes_work; };
  device.iface.supports_buft = [](ggml_backend_dev_t, ggml_backend_buffer_type_t type) {
    return ggml_backend_buft_is_host(type);
  };

  integrated = device;
  integrated.iface.get_name = [](ggml_backend_dev_t) { return NAME "1"; };
  integrated.iface.get_description = [](ggml_backend_dev_t) { return "Integrated GPU"; };
  integrated.iface.get_type = [](ggml_backend_dev_t) { return GGML_BACKEND_DEVICE_TYPE_IGPU; };
  integrated.iface.get_props = [](ggml_backend_dev_t, ggml_backend_dev_props *props) {
    props->type = GGML_BACKEND_DEVICE_TYPE_IGPU;
  };

  reg.api_version = GGML_BACKEND_API_VERSION;
  reg.iface.get_name = [](ggml_backend_reg_t) { return NAME; };
  reg.iface.get_device = [](ggml_backend_reg_t, size_t index) { return devices[index]; };
  reg.iface.get_device_count = [](ggml_backend_reg_t) { return devices.size(); };
  return &reg;
}
