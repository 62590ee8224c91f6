import { createHash } from "node:crypto"
import { existsSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { isObject, type JsonObject, lookup } from "../../adapters/util/json.js"
import { PEERS } from "../../test/support/processes.js"

// The cases are the Berkeley Function Calling Leaderboard's (Apache-2.0). scripts/fetch-bfcl downloads them.

export const FOLDER = join(PEERS, "bfcl")

/** The leaderboard's single-turn categories with JSON types, and what the table calls them. */
export const CATEGORIES = {
  simple_python: "one tool",
  multiple: "one of several",
  parallel: "parallel",
  parallel_multiple: "parallel, of several",
  irrelevance: "no tool fits",
}

export type Category = keyof typeof CATEGORIES

/** The values that each parameter may have. An empty string among them means that it may be left out. */
export type Accepted = Record<string, unknown[]>

export interface Case {
  id: string
  category: Category
  messages: JsonObject[]
  tools: JsonObject[]
  expected: { name: string; accepted: Accepted }[]
}

const JSON_TYPES: Record<string, string> = { dict: "object", float: "number", tuple: "array", any: "string" }

/** The leaderboard writes its schemas with Python's names for the types. */
function toJsonSchema(value: unknown): unknown {
  if (!isObject(value)) return value
  return Object.fromEntries(
    Object.entries(value).map(([key, member]) => [
      key,
      key === "type" && typeof member === "string"
        ? (lookup(JSON_TYPES, member) ?? member)
        : toJsonSchema(member),
    ]),
  )
}

function readLines<Line>(path: string): Line[] {
  if (!existsSync(path)) return []
  const lines = readFileSync(path, "utf8").trim().split("\n")
  return lines.map((line) => JSON.parse(line))
}

function readCategory(category: Category): Case[] {
  const file = `BFCL_v4_${category}.json`
  const questions = readLines<{ id: string; question: JsonObject[][]; function: JsonObject[] }>(
    join(FOLDER, "data", file),
  )
  if (questions.length === 0) throw new Error(`${file} is missing. Run scripts/fetch-bfcl.`)
  const answers = readLines<{ id: string; ground_truth: Record<string, Accepted>[] }>(
    join(FOLDER, "data/possible_answer", file),
  )
  return questions.map(({ id, question, function: functions }) => ({
    id,
    category,
    messages: question.flat(),
    tools: functions.map((tool) => ({ type: "function", function: toJsonSchema(tool) })),
    expected: (answers.find((answer) => answer.id === id)?.ground_truth ?? [])
      .flatMap((call) => Object.entries(call))
      .map(([name, accepted]) => ({ name, accepted })),
  }))
}

const SEED = "dragoman"

function rankOf({ id }: Case): string {
  return createHash("sha256").update(`${SEED} ${id}`).digest("hex")
}

function shuffled(cases: Case[]): Case[] {
  return cases.toSorted((a, b) => (rankOf(a) < rankOf(b) ? -1 : 1))
}

/**
 * The reported sample is the first sixth of each shuffled category. The sample for tuning prompts is the last
 * fortieth, so no case is in both.
 */
export function sample(tuning: boolean): Case[] {
  const chosen = (Object.keys(CATEGORIES) as Category[]).flatMap((category) => {
    const cases = shuffled(readCategory(category))
    return tuning ? cases.slice(-Math.ceil(cases.length / 40)) : cases.slice(0, Math.ceil(cases.length / 6))
  })
  return shuffled(chosen)
}
