import { localModelSchema } from "../../config/schema.js"
import { CODING_MODELS, type CodingModel, findCodingModel, memoryFor } from "../../models/coding-models.js"
import { AGENT_CONTEXT, CODING_CONTEXT } from "../../models/context-sizes.js"
import { DEFAULT_MODEL, STARTER_MODEL } from "../../models/default-models.js"
import { askEngine } from "../ask-engine.js"
import type { FoundModel } from "./found-models.js"
import { type Footprint, fitsMachine, type MachineSpecs, tokensPerSecond } from "./machine.js"

/** In tokens a second. A `QUICK` model is preferred to a better, slower one. Below `USABLE`, an assistant is too slow. */
const [QUICK, USABLE] = [15, 8]
/** A smaller file holds fewer than 3B weights, which is too few to drive a coding assistant. */
const SMALLEST_CODER_BYTES = 2e9

export interface DefaultChoice {
  /** The model to download. It is absent if the machine has too little memory for any. */
  recommended?: CodingModel
  /** A model on this disk, which is the default in place of that download. */
  found?: FoundModel
  /** Whether no model that can code runs at a usable speed here. */
  isSlow: boolean
  /** Why `found`, or else `recommended`, is the default. */
  reason: string
}

function footprintOf(model: CodingModel): Footprint {
  return { ...model, memory: memoryFor(model, CODING_CONTEXT) }
}

/** The best model that is quick, or else the best that is usable, or else the smallest. */
export function recommend(machine: MachineSpecs): CodingModel | undefined {
  const fitting = CODING_MODELS.filter((model) => fitsMachine(footprintOf(model), machine))
  const bestAt = (speed: number): CodingModel | undefined =>
    fitting.find((model) => tokensPerSecond(footprintOf(model), machine) >= speed)
  const smallest = machine.memory >= DEFAULT_MODEL.memory ? CODING_MODELS.at(-1) : undefined
  return bestAt(QUICK) ?? bestAt(USABLE) ?? smallest
}

/** Reads a model's template and estimates its memory. Nothing for one that cannot chat, or that llama.cpp refuses. */
async function inspect(model: FoundModel): Promise<{ memory: number; suitsAssistants: boolean } | undefined> {
  const options = {
    path: model.path,
    bytes: model.fileBytes,
    config: localModelSchema.parse({ gguf: model.source }),
  }
  const check = await askEngine("checkModel", options).catch(() => undefined)
  if (check?.template.kind !== "usable") return undefined
  const hasWindow = (check.trainedContext ?? 0) >= AGENT_CONTEXT
  return {
    memory: check.memory.leastBytes,
    suitsAssistants: hasWindow && check.template.toolFormat !== undefined,
  }
}

/** The models that chat, fit and reach this speed, the largest first. Checking one takes a process, so this is lazy. */
async function* runnable(
  models: FoundModel[],
  machine: MachineSpecs,
  speed: number,
): AsyncGenerator<{ model: FoundModel; suitsAssistants: boolean }> {
  const runs = (model: FoundModel, memory: number): boolean =>
    fitsMachine({ ...model, memory }, machine) && tokensPerSecond({ ...model, memory }, machine) >= speed
  for (const model of models.toSorted((a, b) => b.fileBytes - a.fileBytes)) {
    const facts = runs(model, model.fileBytes) && (await inspect(model))
    if (facts && runs(model, facts.memory)) yield { model, suitsAssistants: facts.suitsAssistants }
  }
}

/** Prefers a model that is on the disk to a download, unless it is far weaker or far slower. */
export async function chooseDefault(machine: MachineSpecs, onDisk: FoundModel[]): Promise<DefaultChoice> {
  const recommended = recommend(machine)
  const speed = recommended ? tokensPerSecond(footprintOf(recommended), machine) : 0
  const isSlow = speed < USABLE
  const reason = isSlow
    ? "the smallest model that can code"
    : "the best coding model that fits this machine and is quick enough on it"
  const choice = { recommended, isSlow, reason }
  const copy = recommended && onDisk.find(({ source }) => findCodingModel(source) === recommended)
  if (copy) return { ...choice, found: copy }

  // On a slow machine, a download of gigabytes gains too little, so any model that chats will do.
  const candidates = onDisk.filter(
    ({ source, fileBytes }) =>
      source !== STARTER_MODEL.source && (isSlow || fileBytes >= SMALLEST_CODER_BYTES),
  )
  let chatOnly: FoundModel | undefined
  for await (const { model, suitsAssistants } of runnable(candidates, machine, Math.min(QUICK, speed / 2))) {
    if (suitsAssistants)
      return { ...choice, found: model, reason: "your largest model that calls tools and suits this machine" }
    chatOnly ??= model
  }
  if (isSlow && chatOnly)
    return { ...choice, found: chatOnly, reason: "your largest model that suits this machine" }
  return choice
}
