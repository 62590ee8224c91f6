import { existsSync } from "node:fs"
import { readdir, stat } from "node:fs/promises"
import { join } from "node:path"
import { messageOf } from "../../../adapters/internal/errors.js"
import { asList } from "../../../adapters/util/json.js"
import { shellWord } from "../../clients/quote.js"
import type { LocalModelConfig } from "../../config/schema.js"
import type { MemoryCheck, ModelCheck } from "../../engine/diagnostics.js"
import type { Hardware } from "../../engine/hardware.js"
import { HOW_TO_SHRINK, totalMemory } from "../../engine/memory.js"
import { findCodingModel, memoryFor } from "../../models/coding-models.js"
import { AGENT_CONTEXT } from "../../models/context-sizes.js"
import { checkGguf, checkIsModel, ggufModels, statModel } from "../../models/gguf-files.js"
import { isWeightsFile } from "../../models/import/safetensors.js"
import type { ModelFiles } from "../../models/manifest.js"
import { projectorBeside } from "../../models/projector.js"
import { parseSource, type Source } from "../../models/source.js"
import { openModelStore } from "../../server/model-store.js"
import { size } from "../../server/terminal.js"
import { askEngine } from "../ask-engine.js"
import { type Finding, findingsAbout, type Report } from "./finding.js"

type MemoryNeed = Pick<MemoryCheck, "bytes" | "contextSize">

const HOW_TO_MEND_DRAFT = "Set its draft to a file of this model's draft layers, or remove that key."

/** For a model that is not on this disk, and so cannot be planned: compares an estimate with the machine. */
export function checkMemoryFit(
  report: Report,
  { bytes, contextSize }: MemoryNeed,
  ram: number,
  gpu: Hardware["gpu"],
): Finding {
  const needs = `needs about ${size(bytes)} with a window of ${contextSize} tokens`
  const all = ram + (gpu && !gpu.unified ? gpu.memory : 0)
  if (bytes > all) return report.fail(`${needs}, and this machine has ${size(all)}`, HOW_TO_SHRINK)
  if (!gpu?.memory) return report.ok(`${needs}, of ${size(all)}`)
  if (bytes <= gpu.memory) return report.ok(`${needs}, of the GPU's ${size(gpu.memory)}`)
  return report.warn(
    `${needs}, and the GPU has ${size(gpu.memory)}, so a part runs on the CPU`,
    `For speed: ${HOW_TO_SHRINK}`,
  )
}

function checkPlan(report: Report, plan: MemoryCheck): Finding {
  const { bytes, contextSize, sequences, gpuSummary = "the CPU", shortfall } = plan
  if (shortfall) return (plan.fits ? report.warn : report.fail)(shortfall, HOW_TO_SHRINK)
  const summary = `needs about ${size(bytes)} for ${sequences} × ${contextSize} tokens, on ${gpuSummary}`
  if (!plan.overflowsGpu) return report.ok(summary)
  return report.warn(`${summary}: the GPU has no room for more`, `For speed: ${HOW_TO_SHRINK}`)
}

function checkTemplate(report: Report, { template }: ModelCheck): Finding {
  if (template.kind === "encoder") return report.ok("is an encoder, and needs no chat template")
  if (template.kind === "broken")
    return report.fail(template.reason, "Take another publisher's GGUF of this model.")
  if (!template.own)
    return report.warn(
      "has no chat template, so it gets ChatML",
      "For chat and tools, take the model's instruction-tuned release.",
    )
  if (template.toolFormat)
    return report.ok(`its template renders, and its tool format is ${template.toolFormat}`)
  return report.warn(
    "its template shows no known tool format, so it gets the generic one, which it may not have been trained on",
    "If you know its format, set tool_format. For a coding assistant, take a model that is trained to call tools.",
  )
}

/** The files of each model that a source holds, or none if it has yet to be fetched or imported. */
export async function filesOf(source: Source): Promise<ModelFiles[]> {
  if (source.kind === "ollama") return [await openModelStore().obtain(source)]
  if (source.kind === "hub") return asList(await openModelStore().locate(source))
  const paths = await pathsOf(source.path)
  return Promise.all(paths.map(async (path) => ({ path, projector: await projectorBeside(path) })))
}

async function pathsOf(path: string): Promise<string[]> {
  if (!existsSync(path)) throw new Error(`${path} does not exist`)
  if (!(await stat(path)).isDirectory()) return [path]
  const names = await readdir(path, { recursive: true })
  const models = [...ggufModels(names.map((name) => join(path, name))).values()]
  if (models.length > 0 || names.some(isWeightsFile)) return models.flatMap((shards) => shards.slice(0, 1))
  throw new Error(`${path} holds neither a GGUF file nor model.safetensors`)
}

function checkUndownloaded(
  report: Report,
  { gguf, context = AGENT_CONTEXT }: LocalModelConfig,
  hardware?: Hardware,
): Finding[] {
  const known = findCodingModel(gguf)
  const need = known && { bytes: memoryFor(known, context), contextSize: context }
  return [
    report.warn(
      "is no GGUF file on this disk yet, so its template was not checked",
      `Starting the server gets it. So does: dragoman pull ${shellWord(gguf)}`,
    ),
    ...(need ? [checkMemoryFit(report, need, totalMemory(), hardware?.gpu)] : []),
  ]
}

/** The draft file or the projector that a key names, if it is on this disk. */
async function findCompanion(
  config: LocalModelConfig,
  key: "draft" | "mmproj",
  base: string,
): Promise<string | undefined> {
  const text = config[key]
  if (typeof text !== "string") return undefined
  const source = parseSource(text, base)
  const [files] = await filesOf(source)
  // As a projector's source, a whole repository stands for its projector.
  const path = (key === "mmproj" && source.kind !== "disk" && files?.projector) || files?.path
  if (path) await checkGguf(path)
  return path
}

async function checkFile(
  report: Report,
  { path, projector, draftPath }: ModelFiles & { draftPath?: string },
  config: LocalModelConfig,
  hardware?: Hardware,
): Promise<Finding[]> {
  await checkGguf(path)
  await checkIsModel(path)
  const options = {
    path,
    bytes: (await statModel(path)).bytes,
    projector,
    draftPath,
    config,
  }
  if (!hardware) return []
  const found = await askEngine("checkModel", options)
  const { contextSize } = found.memory
  const { trainedContext = contextSize } = found
  const pastTrainedContext = report.warn(
    `was trained for ${trainedContext} tokens, and its context is ${contextSize}`,
    "Lower its context: answers decay beyond that length.",
  )
  return [
    checkPlan(report, found.memory),
    ...(contextSize > trainedContext ? [pastTrainedContext] : []),
    checkTemplate(report, found),
    ...(found.draftFault ? [report.fail(found.draftFault, HOW_TO_MEND_DRAFT)] : []),
  ]
}

/** Downloads nothing and loads no weights, so it is safe beside a running server. */
export async function checkLocalModel(
  name: string,
  config: LocalModelConfig,
  base: string,
  hardware?: Hardware,
): Promise<Finding[]> {
  const report = findingsAbout(`model ${name}`)
  const findings: Finding[] = []
  const find = (key: "draft" | "mmproj", remedy: string): Promise<string | undefined> =>
    findCompanion(config, key, base).catch((error: unknown) => {
      findings.push(report.fail(messageOf(error), remedy))
      return undefined
    })
  const draftPath = await find("draft", HOW_TO_MEND_DRAFT)
  const namedProjector = await find("mmproj", "Correct its mmproj, or get the file again.")
  try {
    const models = await filesOf(parseSource(config.gguf, base))
    if (models.length === 0) findings.push(...checkUndownloaded(report, config, hardware))
    for (const files of models) {
      const about = models.length > 1 ? findingsAbout(`model ${files.path}`) : report
      const projector = config.mmproj === undefined ? files.projector : namedProjector
      findings.push(...(await checkFile(about, { ...files, projector, draftPath }, config, hardware)))
    }
  } catch (error) {
    findings.push(report.fail(messageOf(error), "Correct its gguf, or get the file again."))
  }
  return findings
}
