/** What `init` and `doctor` learn of the machine from the engine. */
export interface Hardware {
  /** The release of llama.cpp. */
  release: string
  /** `memory` is the GPU's own or, on a Mac, its share of the main memory. */
  gpu?: { kind: string; names: string[]; memory: number; unified: boolean }
  /** The kinds of GPU whose drivers are installed. */
  drivers: string[]
  /** Whether llama.cpp's `mtmd` library is there, which `dragoman pull llama-server` supplies. */
  readsImages: boolean
}
