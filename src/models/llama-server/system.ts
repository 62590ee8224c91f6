import { execFile } from "node:child_process"
import { readFile } from "node:fs/promises"
import { join } from "node:path"
import { promisify } from "node:util"
import { findProgram } from "../../find-program.js"
import { filesIn } from "./library-files.js"

/** What decides which of llama.cpp's builds runs on a machine. */
export interface System {
  platform: string
  arch: string
  /** Such as "2.36". Absent on other systems than Linux, and on a Linux with musl. */
  glibc?: string
  nvidia?: {
    /** The newest CUDA that the driver knows, such as "13.0". */
    cuda: string
    /** Each card's compute capability, such as 86 for 8.6. */
    capabilities: number[]
  }
  /** Present where ROCm is installed. No archive has its rocBLAS. */
  rocm?: {
    /** The version of HIP, such as "7.1". */
    hip: string
    /** Each AMD GPU's target, such as "gfx1100". It is empty on Windows. */
    targets: string[]
  }
  /** Whether Linux has a driver for some GPU. */
  hasRenderNode?: boolean
}

const TOOL_TIMEOUT_MS = 20_000
const AMD_NODES = "/sys/devices/virtual/kfd/kfd/topology/nodes"

/** A tool's output, or none if the tool is absent or fails, as nvidia-smi does without a card. */
async function outputOf(command: string, ...args: string[]): Promise<string> {
  const program = await findProgram(command)
  if (!program) return ""
  try {
    return (await promisify(execFile)(program, args, { timeout: TOOL_TIMEOUT_MS, windowsHide: true })).stdout
  } catch {
    return ""
  }
}

async function detectNvidia(): Promise<System["nvidia"]> {
  const [summary, cards] = await Promise.all([
    outputOf("nvidia-smi"),
    outputOf("nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader"),
  ])
  const [, cuda] = /CUDA (?:UMD )?Version\s*:\s*(\d+\.\d+)/.exec(summary) ?? []
  const capabilities = (cards.match(/^\d+\.\d\b/gm) ?? []).map((text) => Number(text.replace(".", "")))
  return cuda ? { cuda, capabilities } : undefined
}

/** Reads a node's `properties`, in which 90010 stands for gfx90a. A processor's node has 0. */
export function amdTargetIn(properties: string): string | undefined {
  const [, major, minor, stepping] = /^gfx_target_version (\d+)(\d\d)(\d\d)$/m.exec(properties) ?? []
  return major && `gfx${major}${Number(minor).toString(16)}${Number(stepping).toString(16)}`
}

async function detectRocm(): Promise<System["rocm"]> {
  const [hip] = /^\d+\.\d+/m.exec(await outputOf("hipconfig", "--version")) ?? []
  if (!hip) return undefined
  // A container may not read the nodes of the GPUs that it was not given.
  const read = (node: string) => readFile(join(AMD_NODES, node, "properties"), "utf8").catch(() => "")
  const nodes = await Promise.all(filesIn(AMD_NODES).map(read))
  return { hip, targets: nodes.flatMap((properties) => amdTargetIn(properties) ?? []) }
}

export async function detectSystem(): Promise<System> {
  const { platform, arch, report } = process
  const [nvidia, rocm] = await Promise.all([detectNvidia(), detectRocm()])
  // Otherwise the report looks up the name of every open socket's peer.
  Object.assign(report, { excludeNetwork: true })
  const { header } = report.getReport() as { header: { glibcVersionRuntime?: string } }
  const hasRenderNode = filesIn("/dev/dri").some((name) => name.startsWith("renderD"))
  return { platform, arch, glibc: header.glibcVersionRuntime, nvidia, rocm, hasRenderNode }
}
