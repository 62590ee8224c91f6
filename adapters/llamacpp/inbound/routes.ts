import * as z from "zod"
import { parseRequest as parseChatRequest } from "../../openai/chat/inbound/parse-request.js"
import type { Route } from "../../routes.js"
import { check, integer, opt } from "../../util/validate.js"

const detokenizeSchema = z.object({ tokens: z.array(integer) })

const tokenizeSchema = z.object({
  content: z.string(),
  add_special: opt(z.boolean()),
  parse_special: opt(z.boolean()),
  with_pieces: opt(z.boolean()),
})

const document = z.union(
  [z.string(), z.object({ text: z.string() }).transform(({ text }) => text)],
  "expected a text",
)

const rerankSchema = z.object({
  model: opt(z.string()),
  query: z.string(),
  documents: z.array(document).min(1, "must hold at least one document"),
  top_n: opt(integer.min(1)),
  return_documents: opt(z.boolean()),
})

/** In the shape that Jina, Cohere and llama.cpp share. */
function rerankRoute(path: string): Route {
  return {
    method: "POST",
    path,
    action: "rerank",
    parse: ({ body }) => check(rerankSchema, body),
    reply({ scores, inputTokens = 0 }, { model, documents }, { body }) {
      const { top_n, return_documents } = check(rerankSchema, body)
      const results = scores
        .map((score, index) => ({
          index,
          relevance_score: score,
          document: return_documents ? { text: documents[index] } : undefined,
        }))
        .sort((a, b) => b.relevance_score - a.relevance_score)
      return {
        model,
        object: "list",
        results: results.slice(0, top_n),
        usage: { prompt_tokens: inputTokens, total_tokens: inputTokens },
      }
    },
  }
}

export const routes: Route[] = [
  ...["/completion", "/completions", "/infill"].map(
    (path): Route => ({ method: "POST", path, action: "generate" }),
  ),
  ...["/v1/rerank", "/v2/rerank"].map(rerankRoute),
  {
    method: "POST",
    path: "/tokenize",
    action: "local",
    async reply(model, { body }) {
      const { content, add_special = false, parse_special = true, with_pieces } = check(tokenizeSchema, body)
      const tokens = await model.tokenize(content, { special: parse_special, opening: add_special })
      return { tokens: with_pieces ? tokens : tokens.map(({ id }) => id) }
    },
  },
  {
    method: "POST",
    path: "/detokenize",
    action: "local",
    reply: async (model, { body }) => ({
      content: await model.detokenize(check(detokenizeSchema, body).tokens),
    }),
  },
  {
    method: "POST",
    path: "/apply-template",
    action: "local",
    reply: async (model, wire) => ({ prompt: await model.render(parseChatRequest(wire)) }),
  },
  {
    method: "GET",
    path: "/props",
    action: "local",
    async reply(model) {
      const { contextSize, sequences, template } = await model.properties()
      const modalities = { vision: false, audio: false }
      return {
        default_generation_settings: { n_ctx: contextSize },
        total_slots: sequences,
        chat_template: template,
        // Zed offers no tools without this. It is always true, because the engine has a generic format for
        // templates without tools.
        chat_template_caps: { supports_tools: true, supports_tool_calls: true },
        modalities,
      }
    },
  },
]
