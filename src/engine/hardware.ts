/** What `init` and `doctor` learn of the machine from the engine. */
export interface Hardware {
  /** The folder of the llama.cpp libraries in use. */
  folder: string
  /** Whether that is the one from `dragoman pull llama-server`, which has llama.cpp's `mtmd` library. */
  readsImages: boolean
  gpu?: {
    kind: string
    names: string[]
    /** The GPUs' video memory or, on a Mac, their share of the main memory. 0 for an integrated GPU. */
    memory: number
    unified: boolean
    /** The backend's file. Metal has none. */
    module?: string
  }
  /** Why the pulled folder, or a kind of GPU backend, is not used. */
  faults: Partial<Record<string, string>>
}
