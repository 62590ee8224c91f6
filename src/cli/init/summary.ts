import { type CodingModel, downloadBytes } from "../../models/coding-models.js"
import { size } from "../../server/terminal.js"
import type { DefaultChoice } from "./choose-default.js"
import type { Detected } from "./detect.js"

/** A download is suggested only if it is this many times as large as the model that the user has. */
const WORTH_SUGGESTING = 1.5

const describeDownload = (model: CodingModel): string => `${model.source} (${size(downloadBytes(model))})`

function aboutDefault(name: string | undefined, choice: DefaultChoice | undefined): string[] {
  const { found, recommended, reason } = choice ?? {}
  if (!found)
    return recommended
      ? [`Default model: ${name}, ${reason}. Its first use downloads ${describeDownload(recommended)}.`]
      : [`Default model: ${name ?? "none"}. No model that can code runs on this machine.`]
  const lines = [`Default model: ${name}, ${reason}. It is ${found.place}.`]
  if (recommended && recommended.fileBytes > found.fileBytes * WORTH_SUGGESTING)
    lines.push(`For a stronger one, pull ${describeDownload(recommended)}, and run init again with --force.`)
  return lines
}

/** What `init` chose, and why. `models` has the default first. */
export function summarizeInit(detected: Detected, models: string[]): string[] {
  const { machine, choice, providers, unusable } = detected
  const [first, ...others] = models
  const names = providers.map(([name, { base_url }]) =>
    base_url ? name : `${name} (needs its base_url in the file)`,
  )
  const isSlow = choice?.isSlow && (choice.found ?? choice.recommended)
  return [
    `This machine: ${machine}`,
    ...aboutDefault(first, choice),
    ...(isSlow ? ["A coding assistant will be slow on this CPU. A provider's model is quicker."] : []),
    ...(others.length > 0 ? [`Other models: ${others.join(", ")}`] : []),
    ...unusable.map(({ source, note }) => `Left out: ${source} (${note})`),
    `Providers: ${names.join(", ") || "none, since no provider's key is in the environment"}`,
  ]
}
