import { readFile } from "node:fs/promises"
import { dirname, resolve } from "node:path"
import { parse, YAMLParseError } from "yaml"
import * as z from "zod"
import { messageOf } from "../../../../adapters/internal/errors.js"
import { asList, isObject, type JsonObject } from "../../../../adapters/util/json.js"
import { checkConfig, configError } from "../../../config/errors.js"
import { decodeText } from "../../../server/home.js"

const table = z.record(z.string(), z.unknown(), "expected a mapping")
/** A heading with nothing under it is null in YAML. */
const section = table.nullish().transform((value) => value ?? {})

const deploymentSchema = z.looseObject({
  model_name: z.union([z.string().min(1), z.number().transform(String)], "expected a name"),
  litellm_params: z.looseObject({ model: z.string() }),
  model_info: section,
})

const fileSchema = z.looseObject({
  model_list: z.array(deploymentSchema).min(1, "lists no model"),
  credential_list: z
    .array(z.looseObject({ credential_name: z.string(), credential_values: table }))
    .default([]),
  litellm_settings: section,
  router_settings: section,
  general_settings: section,
})

export const SECTIONS = Object.keys(fileSchema.shape)

export type LiteLlmDeployment = z.output<typeof deploymentSchema>
export type LiteLlmConfig = z.output<typeof fileSchema>

async function readYaml(path: string): Promise<JsonObject> {
  const bytes = await readFile(path).catch((error: NodeJS.ErrnoException) => {
    throw configError(path, "", error.code === "ENOENT" ? "no such file" : messageOf(error))
  })
  const text = decodeText(bytes, path).replace(/\r\n?/g, "\n")
  let content: unknown
  try {
    // LiteLLM's parser takes a repeated key too. Warnings and the later lines of an error quote the file, keys and all.
    content = parse(text, { merge: true, uniqueKeys: false, logLevel: "error" })
  } catch (error) {
    if (!(error instanceof YAMLParseError || error instanceof ReferenceError)) throw error
    throw configError(path, "", `is not valid YAML: ${error.message.replace(/:?\n.*/s, "")}`)
  }
  if (isObject(content)) return content
  throw configError(path, "", "is not LiteLLM's configuration, which has a model_list")
}

/** As in LiteLLM, an included file adds to the lists, and replaces anything else. */
export async function readLiteLlm(path: string): Promise<LiteLlmConfig> {
  const { include, ...whole } = await readYaml(path)
  for (const other of asList(include)) {
    for (const [key, value] of Object.entries(await readYaml(resolve(dirname(path), String(other)))))
      whole[key] = Array.isArray(value) ? [...asList(whole[key]), ...value] : value
  }
  return checkConfig(fileSchema, whole, path, "")
}
