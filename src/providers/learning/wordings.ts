import { EFFORTS } from "../../../adapters/internal/request.js"
import { PLAIN_IMAGES } from "../../../adapters/shared/image-limits.js"
import { BETA_HEADER, CONVERSE_BETAS } from "../../../adapters/transform/fit/betas.js"
import { kindOf } from "../../../adapters/transform/fit/remove-fields.js"
import type { Quirks } from "../../../adapters/transform/quirks.js"
import { asList, type JsonObject } from "../../../adapters/util/json.js"
import type { Scope } from "./lesson.js"

/** A refusal's pattern, the field it is about, and what to try, in order. `captured` is the pattern's first group. */
type Wording = [pattern: RegExp, field: string, tries: Quirks[] | ReadTries, scope?: Scope]
type ReadTries = (captured: string, refused: JsonObject) => Quirks[]

const upTo = (quirk: keyof Quirks & `max_${string}`) => (captured: string) =>
  Number(captured) > 0 ? [{ [quirk]: Number(captured) }] : []

function listedEfforts(captured: string): Quirks[] {
  const listed: string[] = captured.toLowerCase().match(/[a-z]+/g) ?? []
  const efforts = EFFORTS.filter((effort) => listed.includes(effort))
  if (efforts.length === 0) return [{ thinks: "never" }]
  // The first is enough unless the client asked for no thinking.
  return [{ efforts }, ...(listed.includes("none") ? [] : [{ efforts, thinks: "always" as const }])]
}

/** Groq refuses content parts in other roles' messages for every model, so only a user message shows no vision. */
const noImagesIfFromUser: ReadTries = (index, { messages }) =>
  kindOf(asList(messages)[Number(index)]) === "user" ? [{ rejects: ["image"] }] : []

/** The flags that both Bedrock and Vertex are known to take. */
const CLOUD_BETAS = [
  ...CONVERSE_BETAS,
  "compact-2026-01-12",
  "computer-use-2025-01-24",
  "computer-use-2025-11-24",
  "context-management-2025-06-27",
  "effort-2025-11-24",
  "fine-grained-tool-streaming-2025-05-14",
  "tool-search-tool-2025-10-19",
]

const withoutNamedBetas: ReadTries = (quoted) => [
  { rejects: quoted.match(/[^`\s,]+/g)?.map((flag) => `${BETA_HEADER}.${flag}`) },
]

/** Refusals that name a field which the model does not take at all. The first group is the field's path. */
export const UNKNOWN_FIELD = [
  // OpenAI, Azure and xAI.
  /(?:Unsupported|Unknown) parameter:? '?([\w.[\]]*[\w\]])/i,
  /Unrecognized request arguments? supplied: (\w+)/,
  /Unsupported value: '(temperature|top_p)' does not support/,
  /(?:Argument not supported(?: on this model)?:|does not support parameter) (\w+)/,
  // Anthropic.
  /([\w.]+): Extra inputs are not permitted/,
  /`(\w+)` is deprecated for this model/,
  // Groq, Cerebras and Dynamo.
  /property '([\w.]+)' is unsupported/,
  /[`'"](\w+)[`'"] is (?:not (?:yet |currently )?supported|unsupported)(?: with| for| on| by|\.|$)/,
  /Unsupported parameter\(s\): `(\w+)`/,
  // Mistral, and servers written in Rust.
  /\b(\w+_\w+) is not (?:enabled|supported) for this model/,
  /unknown field `(\w+)`/,
]

// biome-ignore format: one row a line
export const WORDINGS: Wording[] = [
  // Limits.
  [/max_tokens: \d+ > (\d+), which is the maximum/, "max_tokens", upTo("max_output")],
  [/supports at most (\d+) completion tokens/, "max_tokens", upTo("max_output")],
  [/max_(?:completion_|output_)?tokens`? must be less than or equal to `?(\d+)/, "max_tokens", upTo("max_output")],
  [/valid range of max_tokens is \[1, (\d+)\]/, "max_tokens", upTo("max_output")],
  [/'max_\w*tokens': integer above maximum value\. Expected a value <= (\d+)/, "max_tokens", upTo("max_output")],
  [/exceeds the model limit of (\d+)/, "max_tokens", upTo("max_output")],
  [/maxOutputTokens value of \d+ but the supported range is from 1 \(inclusive\) to (\d+)/, "max_tokens", (captured) => [{ max_output: Number(captured) - 1 }]],
  [/temperature: (?:range: 0\.\.|Input should be less than or equal to )([\d.]*\d)/, "temperature", upTo("max_temperature")],
  [/'temperature': decimal above maximum value\. Expected a value <= ([\d.]*\d)/, "temperature", upTo("max_temperature")],
  [/'stop': array too long\. Expected an array with maximum length (\d+)/, "stop", upTo("max_stop")],
  [/'tools'(?:: array too long\. Expected an array with maximum length| : maximum number of items is) (\d+)/, "tools", upTo("max_tools")],
  [/'n' ?: (?:number must be at most|integer above maximum value\. Expected a value <=) (\d+)/, "n", upTo("max_choices")],
  [/only n ?= ?1 is supported|Multiple candidates is not enabled|Only one (?:candidate|completion choice)|n_cmpl cannot be greater/i, "n", [{ max_choices: 1 }]],

  // Sampling.
  [/`temperature` and `top_p` cannot both be specified/, "top_p", [{ one_sampler: true }]],
  [/`(temperature|top_k|top_p)` (?:may only be set to 1|must be .{1,50}) when thinking/, "sampling", (captured) => [{ rejects: [captured] }], "thinking"],
  [/Penalty is not enabled/, "presence_penalty", [{ rejects: ["presence_penalty", "frequency_penalty"] }]],
  [/logprobs (?:is|are) not supported in streaming/i, "logprobs", [{ rejects: ["logprobs"] }], "streaming"],
  [/logprobs (?:is|are) not (?:enabled|supported)/i, "logprobs", [{ rejects: ["logprobs"] }], "thinking"],

  // Thinking.
  [/adaptive thinking is not supported|does not support the effort parameter|Thinking level is not supported/, "reasoning", [{ thinking: "budget", efforts: [] }]],
  [/"thinking\.type\.enabled" is not supported/, "reasoning", [{ thinking: "effort" }]],
  [/"thinking\.type\.disabled" is not supported|Reasoning is mandatory/, "reasoning", [{ thinks: "always" }]],
  [/only works in thinking mode|does not support setting thinking_budget to 0/, "reasoning", [{ thinks: "always" }]],
  [/Thinking level MINIMAL is not supported/, "reasoning", [{ efforts: ["low", "medium", "high"] }]],
  [/thinking[ _]budget.{0,40}(?:choose a value between|integers from) (\d+ (?:and|to) \d+)/i, "reasoning", (captured) => [{ min_budget: Number.parseInt(captured, 10), max_budget: Number(captured.split(" ")[2]) }]],
  [/does not support effort level '\w+'\. Supported levels: (.+)/, "reasoning", (captured) => listedEfforts(`${captured} none`)],
  [/(?:effort|'(?:none|minimal|low|medium|high|xhigh|max)' is not supported).{0,120}?(?:supported (?:values|types)(?::| are:?)|must be one of:?) (.+)/i, "reasoning", listedEfforts],
  [/does not support thinking|[Tt]hinking is not (?:supported|enabled)|Encrypted content is not supported/, "reasoning", [{ thinks: "never" }]],
  [/must be verified to generate reasoning summaries/, "reasoning.summary", [{ rejects: ["reasoning.summary"] }]],
  [/Function tools with reasoning_effort are not supported/, "reasoning", [{ chat_route: false }, { rejects: ["reasoning_effort"] }], "tools"],

  // Tools and schemas.
  [/type "tool" and "any" are not supported|does not support (?:forced tool|tool_choice)|support the provided 'tool_choice'/, "tool_choice", [{ forced_tools: "never" }]],
  [/Thinking may not be enabled when tool_choice/, "tool_choice", [{ forced_tools: "without_thinking" }]],
  [/Thinking mode does not support this tool_choice/, "tool_choice", [{ forced_tools: "without_thinking", thinks: "by_default" }]],
  [/Tool choice is required, but model did not call a tool/, "tool_choice", [{ forced_tools: "never" }], "request"],
  [/does not support tools$/, "tools", [{ rejects: ["tools"] }]],
  [/unknown variant `(?:namespace|custom)`|untagged enum ModelInput/, "tools", [{ rich_tools: false }]],
  [/(?:unknown variant `|Tool '|"input":")((?:web|file|tool|x)_search\w*|image_generation|code_interpreter)/, "tools", (captured) => [{ rejects: [`tools.${captured}`] }], "request"],
  [/does not support tool types: (\w+(?:, \w+)*)/, "tools", (captured) => [{ rejects: captured.split(", ").map((type) => `tools.${type}`) }]],
  [/(?:unknown variant `|Tool '|"input":")((?:local_)?shell|apply_patch|computer(?:_use_preview)?)[`'"]/, "tools", (captured) => [{ rejects: [`tools.${captured}`] }]],
  [/Invalid schema for (?:function|response_format)/, "schema", [{ schemas: "openai" }]],
  [/input_schema does not support oneOf|'additionalProperties' must be explicitly set|type, propert(?:y|ies) .{1,80} not supported/, "schema", [{ schemas: "anthropic" }]],
  [/Invalid schema|Schema is too complex|compiled grammar is too large|Schemas contains too many|Too many strict tools/, "schema", [{ rejects: ["strict"] }, { json_schema: false }], "request"],
  [/does not support strict tools/, "strict", [{ rejects: ["strict"] }]],
  [/response_format type is unavailable|json_schema['`]? (?:response format )?is not supported|does not support (?:response format `json_schema`|output format)|'response_format.type' must be/, "response_format", [{ json_schema: false }]],
  [/'json_object' is not supported|JSON mode is not enabled/, "response_format", [{ json_schema: false, json_mode: false }]],
  [/Function calling with a response mime type|json mode cannot be combined with tool|"tools" is incompatible with "response_format"/, "response_format", [{ json_with_tools: false }]],
  [/must contain the word 'json'/i, "response_format", [{ json_word: "user" }]],

  // Messages.
  [/does not support assistant message prefill|Expected last role User or Tool|must end with a user (?:message|turn)/, "messages", [{ prefill: false }]],
  [/role 'system' is not supported|System message must be at the beginning|Unexpected role 'system' after role/, "messages", [{ late_system: false }]],
  [/Unexpected role 'user' after role 'tool'|roles must alternate/, "messages", [{ alternate_roles: true }]],
  [/No user query found in messages|conversation must start with a user message/, "messages", [{ user_first: true }]],
  [/must contain non-whitespace/, "messages", [{ blank_text: false }]],
  [/unknown variant `developer`/, "messages", [{ developer_role: false }]],
  [/No tool output found for tool call/, "messages", [{ adjacent_results: true }]],
  [/Tool call id was .{1,80} but must be a-z/, "messages", [{ tool_ids: "mistral" }]],
  [/reasoning_content.{1,40}must be passed back|(?:Missing `reasoning_content`|reasoning_content is missing)/, "messages", [{ reasoning_history: "reasoning_content", reasoning_required: true }]],
  [/without its required following item|Invalid `signature` in `thinking`|encrypted content .{0,80}could not be verified|[Cc]orrupted thought signature/, "signature", [{ rejects: ["seals"] }], "request"],

  // Beta flags. Vertex names those that it refuses, and Bedrock does not.
  [/Unexpected value\(s\) ([^.]+) for the `anthropic-beta` header/, BETA_HEADER, withoutNamedBetas],
  [/invalid beta flag/, BETA_HEADER, [{ betas: CLOUD_BETAS }, { betas: CONVERSE_BETAS }, { betas: [] }]],

  // Media.
  [/unknown variant `file`|unsupported content\[\]\.type|'type' field that is either 'text' or 'image_url'|Unknown part type: file|does not support file content/, "document", [{ rejects: ["document"] }]],
  [/exceed max allowed size for many-image requests: (\d+) pixels/, "image", upTo("max_image_side_of_many")],
  [/image dimensions exceed max allowed size: (\d+) pixels/, "image", upTo("max_image_side")],
  [/too (?:many images and documents|much media): [\w +]+ > (\d+)/, "media", upTo("max_media")],
  [/At most (\d+) image\(s\) may be provided/, "media", upTo("max_media")],
  [/absolute aspect ratio must be smaller than (\d+)/, "image", upTo("max_image_ratio")],
  [/image exceeds (\d+) MB maximum/, "image", (captured) => [{ max_image_bytes: Number(captured) * 2 ** 20 }]],
  [/'url' field must be a base64 encoded image|Unsupported MIME type: image\//, "image", [{ image_types: PLAIN_IMAGES }, { fetches_urls: false }], "request"],
  [/Could not process image|You uploaded an unsupported image|Failed to load image or audio file/, "image", [{ check_images: true }, { image_types: PLAIN_IMAGES }], "request"],
  [/URL sources are not supported/, "media", [{ fetches_urls: false }]],
  [/Cannot fetch content from the provided URL|Unable to download the file|Error while downloading http/, "media", [{ fetches_urls: false }], "request"],
  [/[Cc]itations\b.{0,60}(?:not supported|cannot be|must be)|(?:not support|supported when) citations|extraneous key \[citations\]/, "citations", [{ rejects: ["citations"] }], "request"],
  [/does not support multimodal/, "media", [{ vision: false }]],
  [/vision not support|[Ii]mage input is not (?:supported|enabled)|image_url is only supported by|unknown variant `image_url`|is not a multimodal model/, "image", [{ rejects: ["image"] }]],
  // Xiaomi says this of a video too.
  [/support image input/, "image", [{ rejects: ["image"] }, { rejects: ["video"] }]],
  [/messages\[(\d+)\]\.content must be a string/, "image", noImagesIfFromUser],
  [/[Aa]udio input is not (?:supported|enabled)/, "audio", [{ rejects: ["audio"] }]],
]
