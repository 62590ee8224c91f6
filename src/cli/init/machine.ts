import type { Hardware } from "../../engine/hardware.js"
import { size } from "../../server/terminal.js"

// Estimates whether a model fits a machine, and how quickly it writes there. For each token a model reads its
// weights once, so the speed is the memory's bandwidth divided by the bytes that are read.

export interface MachineSpecs {
  /** The main memory. */
  memory: number
  /** Logical cores. */
  cores: number
  gpu?: Hardware["gpu"]
}

export interface Footprint {
  fileBytes: number
  /** The weights, and a window for a coding assistant. */
  memory: number
  /** For a mixture of experts: the share of its experts that one token uses. */
  activeExperts?: number
}

/** The bytes of quantised weights that one logical core works through in a second. */
const CORE_BANDWIDTH = 3e9
/** Two channels of desktop memory deliver no more than this, however many cores there are. */
const MEMORY_BANDWIDTH = 40e9
/** The memory bandwidth of Apple's base chips. Its Pro and Max chips have two to five times as much. */
const MAC_BANDWIDTH = 100e9
/** The experts' share of the file of a mixture-of-experts model. */
const EXPERTS_SHARE = 0.9
/** The main memory that is left for the system, an editor and a browser: 5 GB, or 30% of a small machine's. */
const RESERVE = { bytes: 5e9, share: 0.3 }

const isMac = ({ gpu }: MachineSpecs): boolean => gpu?.kind === "metal" && gpu.unified

/** An integrated GPU has none: it reads the main memory, and no more quickly than the CPU. */
function videoMemory({ gpu }: MachineSpecs): number {
  return gpu && !gpu.unified ? gpu.memory : 0
}

export function fitsMachine({ memory }: Footprint, machine: MachineSpecs): boolean {
  const spare = machine.memory - Math.min(RESERVE.bytes, machine.memory * RESERVE.share)
  if (machine.gpu && isMac(machine)) return memory <= Math.min(spare, machine.gpu.memory)
  return memory <= spare + videoMemory(machine)
}

/** Counts only the weights that are in the main memory, so it is infinite for a model that a graphics card holds. */
export function tokensPerSecond(
  { fileBytes, memory, activeExperts = 1 }: Footprint,
  machine: MachineSpecs,
): number {
  const inMainMemory = Math.min(fileBytes, Math.max(0, memory - videoMemory(machine)))
  // The experts are the first to leave the card.
  const experts = Math.min(inMainMemory, fileBytes * EXPERTS_SHARE)
  const bytesRead = inMainMemory - experts * (1 - activeExperts)
  const bandwidth = isMac(machine)
    ? MAC_BANDWIDTH
    : Math.min(machine.cores * CORE_BANDWIDTH, MEMORY_BANDWIDTH)
  return bandwidth / bytesRead
}

export function describeMachine(machine: MachineSpecs): string {
  const { memory, cores, gpu } = machine
  const own = videoMemory(machine)
  const graphics = !gpu ? "no GPU" : own === 0 ? "a GPU that shares it" : `a GPU with ${size(own)}`
  return `${cores} ${cores === 1 ? "core" : "cores"}, ${size(memory)} of memory and ${graphics}`
}
