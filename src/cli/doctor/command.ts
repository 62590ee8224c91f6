import { messageOf } from "../../../adapters/internal/errors.js"
import { describeMissingProgram, programOf } from "../../commands/command-line.js"
import { type Isolation, isolationOf } from "../../commands/isolation.js"
import type { CommandModelConfig } from "../../config/schema.js"
import { parseSource } from "../../models/source.js"
import { type Finding, findingsAbout, type Report } from "./finding.js"
import { filesOf } from "./local-model.js"

const ISOLATIONS: Record<Isolation, string> = {
  salt: "each API key has its own salt in its server's prompt cache",
  slots: "each API key reuses only its own slots of its server",
  restart: "its server is restarted whenever the API key changes, to empty its prompt cache",
  none: "all API keys share its server's prompt cache",
}

async function checkGgufSource(report: Report, gguf: string, folder: string): Promise<Finding> {
  try {
    const [files] = await filesOf(parseSource(gguf, folder))
    if (files) return report.ok(`its gguf is ${files.path}`)
    return report.warn("its gguf is not on this disk yet", "Starting the server gets it.")
  } catch (error) {
    return report.fail(messageOf(error), "Correct its gguf, or get the file again.")
  }
}

/** Starts nothing, so it is safe beside a running server. */
export async function checkCommand(
  name: string,
  config: CommandModelConfig,
  folder: string,
): Promise<Finding[]> {
  const report = findingsAbout(`model ${name}`)
  const { ok, warn, fail } = report
  const { gguf, memory_gb, pass_env = [] } = config
  const program = await programOf(config, folder)
  if (!program) return [fail(...describeMissingProgram(config))]
  const findings = [ok(`its command runs ${program}`), ok(ISOLATIONS[isolationOf(config)])]
  if (gguf !== undefined) findings.push(await checkGgufSource(report, gguf, folder))
  else if (memory_gb === undefined)
    findings.push(
      warn("its size is unknown, so it is never loaded beside another model", "Set its memory_gb."),
    )
  for (const variable of pass_env.filter((variable) => !process.env[variable]))
    findings.push(warn(`${variable}, in its pass_env, is not set`, "Set it in the shell, or in .env."))
  return findings
}
