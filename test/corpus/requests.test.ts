import { describe, expect, test } from "vitest"
import { isLostContext, Losses } from "../../adapters/internal/losses.js"
import { providerAdapters } from "../../adapters/registry.js"
import { PROTOCOLS } from "../support/provider.js"
import { CORPUS, exchanges } from "./recorded.js"

// This check is the same for every protocol. Each text and number of a request must be found again in its translation,
// unless a loss is reported for the part of the request that held it.

/** Keys whose values are enums, which each protocol names differently. */
const VOCABULARY =
  /^(type|role|mode|model|stream|status|tool_choice|effort|reasoning_effort|thinkingLevel|summary|generate_summary|display|response_?[mM]ime_?[tT]ype|responseModalities|detail|format|reasoning_format|truncation|ttl)$/
/** Keys whose values only label something that is checked itself. */
const LABELS =
  /(^|\.)(execution|json_schema\.name|text\.format\.name|filename|title|tool_calls\[\d+\]\.index|function\.index|mime_?[tT]ype|media_type)$/

function* leaves(value, path = "", key = "") {
  if (Array.isArray(value))
    for (const [at, item] of value.entries()) yield* leaves(item, `${path}[${at}]`, key)
  else if (value && typeof value === "object")
    for (const [name, member] of Object.entries(value))
      yield* leaves(member, path ? `${path}.${name}` : name, name)
  else if (value !== null && value !== undefined && value !== "") yield { path, key, value }
}

/** The leaves, with those of any JSON that a string holds. */
function* deepLeaves(body) {
  for (const leaf of leaves(body)) {
    const inner = typeof leaf.value === "string" && /^\s*\{/.test(leaf.value) && tryJson(leaf.value)
    if (inner) for (const nested of deepLeaves(inner)) yield { ...nested, path: leaf.path }
    else yield leaf
  }
}

function tryJson(text) {
  try {
    return JSON.parse(text)
  } catch {
    return undefined
  }
}

const plain = (value) =>
  String(value)
    .replace(/^data:[^,]*,/, "")
    .replaceAll("-", "+")
    .replaceAll("_", "/")
    .toLowerCase()
const squash = (path) => path.toLowerCase().replaceAll("_", "")

/** Other names under which a field's loss is reported. */
const REPORTED_AS = [
  [/thinking|reasoning|effort/, "reasoning"],
  [/format|schema/, "responseformat"],
  [/numpredict|npredict|max.*tokens/, "maxtokens"],
  [/stop/, "stop"],
  [/logprobs/, "logprobs"],
  [/candidatecount/, "n"],
  [/userid/, "user"],
  [/toolconfig|toolchoice/, "toolchoice"],
]

function isReported(path, losses, body) {
  const own = squash(path)
  const [, list, index] = /^(messages|contents|input)\[(\d+)\]/.exec(path) ?? []
  return losses.some((loss) => {
    const lost = squash(loss.path)
    const [, lostList, lostIndex] = /^(messages|contents|input)\[(\d+)\]/.exec(loss.path) ?? []
    // A Responses turn is several items, and is reported under its first.
    const sameTurn =
      list === "input" &&
      lostIndex <= Number(index) &&
      body.input.slice(lostIndex, Number(index) + 1).every(({ role }) => role !== "user")
    if (list)
      return (
        list === lostList &&
        (index === lostIndex || sameTurn || (/tools/.test(own) && lost.startsWith("tools")))
      )
    if (own.startsWith("tools")) return lost.startsWith("tools")
    const names = [
      own.replace(/^(options|generationconfig)\./, ""),
      ...REPORTED_AS.filter(([pattern]) => pattern.test(own)).map(([, name]) => name),
    ]
    return (
      own.startsWith(lost) ||
      names.some((name) => name.startsWith(lost) || lost.startsWith(name.split(/[.[]/)[0]))
    )
  })
}

/** `undefined` if the request is refused, which tells the client more than a loss would. */
function bodyFor(protocol, request, losses) {
  try {
    const adapter = providerAdapters[protocol]
    return adapter.formatRequest(request, { model: "m", issuer: adapter.vendor }, losses).body
  } catch (error) {
    if (isLostContext(error)) return undefined
    throw error
  }
}

describe.skipIf(!CORPUS).each(PROTOCOLS)("recorded requests of %s", (from) => {
  const recorded = exchanges(from).filter(({ request }) => request && !/memories/.test(request.path))
  test.each(CORPUS ? recorded : [{}])("$name loses nothing unreported", ({ request, response }) => {
    for (const to of PROTOCOLS) {
      const losses = new Losses()
      const parsed = providerAdapters[from].parseRequest(structuredClone(request), losses)
      const body = bodyFor(to, parsed, losses)
      if (!body) {
        if (response.status < 400) expect(to, "its own protocol takes what its provider took").not.toBe(from)
        continue
      }
      const found = [...deepLeaves(body), ...leaves(body)].map(({ value }) => plain(value))
      const decoded = found.concat(
        [...leaves(body)]
          .filter(({ key }) => key === "data")
          .map(({ value }) => plain(Buffer.from(value, "base64"))),
      )
      const missing = [...deepLeaves(request.body)].filter(({ path, key, value }) => {
        // Zero switches something off, and one answer is what every protocol gives.
        if (value === 0 && /budget|max_tokens/i.test(key)) return false
        if (
          typeof value === "boolean" ||
          (key === "n" && value === 1) ||
          VOCABULARY.test(key) ||
          (from !== to && LABELS.test(path))
        )
          return false
        // An id that the target refuses is replaced.
        if (from !== to && /(^|_)id$/.test(key) && String(value).length > 40) return false
        const forms = [
          plain(value),
          ...(/data$/.test(key)
            ? [
                plain(Buffer.from(value.split(",").at(-1), "base64")),
                plain(Buffer.from(value).toString("base64")),
              ]
            : []),
        ]
        return (
          !decoded.some((text) => forms.some((form) => text.includes(form))) &&
          !isReported(path, losses.list(), request.body)
        )
      })
      expect(
        missing.map(({ path, value }) => `${path} = ${String(value).slice(0, 60)}`),
        `to ${to}`,
      ).toEqual([])
      // A request that its provider refused may have to be repaired.
      if (from === to && response.status < 400)
        expect(
          losses.list().filter(({ path }) => path !== "background"),
          "on its own protocol",
        ).toEqual([])
    }
  })
})
