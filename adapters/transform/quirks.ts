import * as z from "zod"

/** How one provider departs from its protocol. Presets and the configuration set these; nothing guesses them. */
export const quirksSchema = z
  .strictObject({
    /** Optional settings that it takes beyond its protocol's own, by field name, such as `top_k`. */
    accepts: z.array(z.string()),
    /** Fields of its protocol that it refuses, such as `logit_bias`. */
    rejects: z.array(z.string()),
    /** The header that holds the bare key, in place of the protocol's usual one. */
    key_header: z.enum(["api-key", "x-api-key"]),
    /** What a tool-call id must look like. */
    tool_ids: z.enum(["any", "short", "plain", "mistral", "kimi"]),
    /** How it wants prompt-cache marks. */
    cache_hints: z.enum(["none", "cache_control", "breakpoint"]),
    /** Whether to ask for thinking by effort or by a budget of tokens, where the protocol has both. */
    thinking: z.enum(["effort", "budget"]),
    /** False if the model reads only text. Media then becomes a placeholder, and does not fail the request. */
    vision: z.boolean(),
    /** Chat: the field that caps the answer. */
    max_tokens_field: z.enum(["max_tokens", "max_completion_tokens"]),
    /** Chat: whether it knows the `developer` role. */
    developer_role: z.boolean(),
    /** Chat: the field in which it wants earlier thinking back. */
    reasoning_history: z.enum(["none", "reasoning_content", "reasoning"]),
    /** Chat: the field that controls thinking. */
    reasoning_control: z.enum(["none", "reasoning_effort", "reasoning", "thinking", "chat_template_kwargs"]),
    /** Chat: whether `logprobs` is the number of alternatives, as in the completions API. */
    logprobs_count: z.boolean(),
    /** Chat: false if it has JSON mode but takes no schema. */
    json_schema: z.boolean(),
    /** Chat and Responses: the path of its completions route, or false if it has none. */
    completions_path: z.union([z.literal(false), z.enum(["/completions", "/fim/completions"])]),
    /** Anthropic: whether it takes `system` messages inside `messages`. */
    late_system: z.boolean(),
    /** Anthropic: whether it refuses `temperature` and `top_p` together. */
    one_sampler: z.boolean(),
  })
  .partial()

export type Quirks = z.infer<typeof quirksSchema>
