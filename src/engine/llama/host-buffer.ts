import koffi from "koffi"
import { ProxyError } from "../../../adapters/internal/errors.js"
import type { Library } from "./library.js"
import type { Pointer } from "./structs.js"

/** A buffer is handed to JavaScript in pieces of this size, since a `Buffer` holds 4 GiB at most. */
const PIECE_BYTES = 64 * 1024 * 1024

/** Main memory outside JavaScript's heap, of any size. It must be freed. */
export class HostBuffer {
  readonly address: Pointer
  readonly #buffer: Pointer<"ggml_backend_buffer">

  constructor(
    private readonly c: Library,
    readonly bytes: number,
  ) {
    const buffer = c.ggml_backend_buft_alloc_buffer(c.ggml_backend_cpu_buffer_type(), Math.max(1, bytes))
    if (!buffer)
      throw new ProxyError("internal", `Failed to allocate ${bytes} bytes`, { code: "out_of_memory" })
    this.#buffer = buffer
    this.address = c.ggml_backend_buffer_get_base(buffer)
  }

  /** Its content, with no copy. */
  floats(): Float32Array {
    return new Float32Array(koffi.view(this.address, this.bytes))
  }

  /** Its content in order, with no copy. */
  *pieces(): Iterable<Uint8Array> {
    for (let offset = 0; offset < this.bytes; offset += PIECE_BYTES)
      yield new Uint8Array(
        koffi.view(this.address + BigInt(offset), Math.min(PIECE_BYTES, this.bytes - offset)),
      )
  }

  free(): void {
    this.c.ggml_backend_buffer_free(this.#buffer)
  }
}
