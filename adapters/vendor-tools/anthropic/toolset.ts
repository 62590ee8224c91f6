import * as z from "zod"
import type { JsonObject } from "../../util/json.js"
import { check, opt } from "../../util/validate.js"
import type { FunctionDefinition } from "../definition.js"

const memberConfig = z.object({ enabled: opt(z.boolean()) })
const toolsetSchema = z.object({ configs: opt(z.record(z.string(), opt(memberConfig))) })

export interface Member {
  description: string
  parameters: JsonObject
  /** It is offered only if the client enables it. */
  optIn?: boolean
}

/** A function for each member that the client has enabled, named as in `browser_navigate`. */
export function defineMembers(
  toolset: string,
  members: Record<string, Member>,
  tool: JsonObject,
  path: string,
): FunctionDefinition[] {
  const { configs } = check(toolsetSchema, tool, path)
  return Object.entries(members)
    .filter(([name, { optIn }]) => configs?.[name]?.enabled ?? !optIn)
    .map(([name, { description, parameters }]) => ({
      name: `${toolset}_${name}`,
      description,
      parameters,
      member: { toolset, name },
      controlsScreen: true,
    }))
}
