// For LD_PRELOAD. llama.cpp then makes every allocation that it would, but fills no buffer and computes nothing.
// So a sparse file of 20 GB loads and answers in a moment, in little real memory. Its answers mean nothing.

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>
#include "ggml-backend.h"

extern "C" {

ggml_status ggml_backend_sched_graph_compute_async(ggml_backend_sched_t, ggml_cgraph *) { return GGML_STATUS_SUCCESS; }
ggml_status ggml_backend_sched_graph_compute(ggml_backend_sched_t, ggml_cgraph *) { return GGML_STATUS_SUCCESS; }
void ggml_backend_tensor_set(ggml_tensor *, const void *, size_t, size_t) {}
void ggml_backend_buffer_clear(ggml_backend_buffer_t, uint8_t) {}

// These two would read the whole of a mapped file ahead.
int posix_madvise(void *, size_t, int) { return 0; }
void *mmap(void *address, size_t length, int protection, int flags, int file, off_t offset) {
  return (void *)syscall(SYS_mmap, address, length, protection, flags & ~MAP_POPULATE, file, offset);
}
}
