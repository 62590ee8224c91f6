/** How a model family writes a call's arguments. */
export type ArgumentStyle =
  | { style: "json" }
  /** An object like JSON's, with bare keys, and strings between two marks and without escapes. */
  | { style: "marked"; quote: string }
  /** Keyword arguments in parentheses, with Python's literals. */
  | { style: "python" }
  | TaggedStyle
  /** XML elements named after the keys, nested for objects and lists. Every tag has this prefix. */
  | { style: "elements"; prefix: string }

/** Each argument stands between two tags. A string is written raw, and any other value as JSON. */
export interface TaggedStyle {
  style: "tagged"
  /** A pattern with `$KEY`. */
  open: string
  close: string
  /** What `$TYPE` stands for, if `open` has it. */
  types?: "json-names" | "is-string"
  /** A string may stand in a CDATA section. */
  cdata?: boolean
}

/** One way of writing tool calls. Its strings are patterns (see pattern.ts); it drives a parser and a grammar. */
export interface CallFormat {
  /** What comes before and after all the calls of a turn. */
  section?: { open: string; close: string }
  /** What comes before the arguments. The first is the usual form, and the others are also understood. */
  heads: string[]
  /** A head without its outer tag, which models often leave out. It counts only before an offered tool's name. */
  bareHead?: string
  arguments: ArgumentStyle
  /** What comes after the arguments. Again the first is the usual form. */
  tails: string[]
  /** What comes between two calls. Absent where a turn has one call at most. */
  separator?: string
  /** The call has no marker of its own, so it counts only at the start of the answer. */
  anchored?: boolean
  /** A marker after which any JSON object with a name is a call, whatever the order of its keys. */
  envelope?: string
  /** Markup that starts like a call, but means that there is none: an empty list, or the header of an answer. */
  noCall?: string
  /** For a format in which each call is a message: what comes before its header. The template's prompt ends with this. */
  messageStart?: string
}

const JSON_ARGUMENTS: ArgumentStyle = { style: "json" }
const JSON_HEAD = '{"name": "$NAME", "arguments": '

/** `pad` is the white space inside the brackets. */
function jsonList(open: string, close: string, head = JSON_HEAD, pad = ""): CallFormat {
  const section = { open: `${open}[${pad}`, close: `${pad}]${close}` }
  return {
    section,
    heads: [head],
    arguments: JSON_ARGUMENTS,
    tails: ["}", ', "id": "$ID"}'],
    separator: ", ",
    noCall: section.open + section.close,
  }
}

function qwenCoder(tag: string, pad: string): CallFormat {
  return {
    heads: [`<${tag}>\n<function=$NAME>\n`],
    bareHead: "<function=$NAME>\n",
    arguments: { style: "tagged", open: `<parameter=$KEY>${pad}`, close: `${pad}</parameter>\n` },
    tails: [`</function>\n</${tag}>`, "</function>"],
    separator: "\n",
  }
}

/** `tag` spells each of the family's tags. */
function glm(tag: (name: string) => string, afterName = ""): CallFormat {
  const [call, key, value] = [tag("tool_call"), tag("arg_key"), tag("arg_value")]
  return {
    heads: [`<${call}>$NAME${afterName}\n`],
    arguments: { style: "tagged", open: `<${key}>$KEY</${key}>\n<${value}>`, close: `</${value}>\n` },
    tails: [`</${call}>`],
    separator: "\n",
  }
}

function invoke(section: string, prefix: string, typed = false): CallFormat {
  const open = `<${prefix}parameter name="$KEY"${typed ? ' string="$TYPE"' : ""}>`
  const head = `<${prefix}invoke name="$NAME">\n`
  return {
    section: { open: `<${section}>\n`, close: `\n</${section}>` },
    heads: [head],
    bareHead: head,
    arguments: {
      style: "tagged",
      open,
      close: `</${prefix}parameter>\n`,
      types: typed ? "is-string" : undefined,
    },
    tails: [`</${prefix}invoke>`],
    separator: "\n",
  }
}

function bareJson(
  head: string,
  tail: string,
  separator: string,
  section?: CallFormat["section"],
): CallFormat {
  const bareHead = section && head.startsWith("<") ? head : undefined
  return { section, heads: [head], bareHead, arguments: JSON_ARGUMENTS, tails: [tail], separator }
}

function inSection(name: string, format: CallFormat): CallFormat {
  return { ...format, section: { open: `<${name}>\n`, close: `\n</${name}>` }, bareHead: format.heads[0] }
}

const MINIMAX_PREFIX = "]<]minimax[>["

const DEEPSEEK_SECTION = { open: "<｜tool▁calls▁begin｜>", close: "<｜tool▁calls▁end｜>" }

/** gpt-oss names the recipient before or after the channel, and its content type in three ways. */
const HARMONY_HEADS = ["commentary", "analysis"].flatMap((channel) =>
  [" <|constrain|>json", " json", ""].flatMap((type) => [
    `<|channel|>${channel} to=functions.$NAME${type}<|message|>`,
    `to=functions.$NAME<|channel|>${channel}${type}<|message|>`,
  ]),
)

/** A new model family is one row here. Where one opening is the start of another, the longer comes first. */
export const CALL_FORMATS = {
  hermes: {
    ...bareJson(`<tool_call>\n${JSON_HEAD}`, "}\n</tool_call>", "\n"),
    tails: ["}\n</tool_call>", "}"],
    envelope: "<tool_call>",
  },
  "qwen3-coder": qwenCoder("tool_call", "\n"),
  seed: qwenCoder("seed:tool_call", ""),
  glm: glm((name) => name),
  "k2-horizon": inSection(
    "ifm|tool_calls",
    glm((name) => `ifm|${name}`),
  ),
  hunyuan: inSection(
    "tool_calls:opensource",
    glm((name) => `${name}:opensource`, "<tool_sep:opensource>"),
  ),
  "gpt-oss": { heads: HARMONY_HEADS, arguments: JSON_ARGUMENTS, tails: [""] },
  gemma4: {
    heads: ["<|tool_call>call:$NAME"],
    arguments: { style: "marked", quote: '<|"|>' },
    tails: ["<tool_call|>"],
    separator: "",
  },
  "deepseek-r1": bareJson(
    "<｜tool▁call▁begin｜>function<｜tool▁sep｜>$NAME\n```json\n",
    "\n```<｜tool▁call▁end｜>",
    "\n",
    DEEPSEEK_SECTION,
  ),
  "deepseek-v3": bareJson(
    "<｜tool▁call▁begin｜>$NAME<｜tool▁sep｜>",
    "<｜tool▁call▁end｜>",
    "",
    DEEPSEEK_SECTION,
  ),
  "deepseek-v3.2": invoke("｜DSML｜function_calls", "｜DSML｜", true),
  "deepseek-v4": invoke("｜DSML｜tool_calls", "｜DSML｜", true),
  "deepseek-v4.1": invoke("｜DSML｜ calls", "｜DSML｜ ", true),
  mistral: bareJson("[TOOL_CALLS]$NAME[ARGS]", "", ""),
  "mistral-small": bareJson("[TOOL_CALLS]$NAME[CALL_ID]$ID[ARGS]", "", ""),
  "mistral-nemo": jsonList("[TOOL_CALLS]", ""),
  kimi: bareJson(
    "<|tool_call_begin|>functions.$NAME:$ID<|tool_call_argument_begin|>",
    "<|tool_call_end|>",
    "",
    {
      open: "<|tool_calls_section_begin|>",
      close: "<|tool_calls_section_end|>",
    },
  ),
  "kimi-k3": {
    section: { open: "<|open|>tools<|sep|>", close: "<|close|>tools<|sep|>" },
    heads: ['<|open|>call tool="$NAME" index="$ID"<|sep|>'],
    arguments: {
      style: "tagged",
      open: '<|open|>argument key="$KEY" type="$TYPE"<|sep|>',
      close: "<|close|>argument<|sep|>",
      types: "json-names",
    },
    tails: ["<|close|>call<|sep|>"],
    separator: "",
  },
  minimax: invoke("minimax:tool_call", ""),
  "minimax-m1": bareJson(JSON_HEAD, "}", "\n", { open: "<tool_calls>\n", close: "\n</tool_calls>" }),
  "minimax-m3": {
    section: { open: `${MINIMAX_PREFIX}<tool_call>\n`, close: `\n${MINIMAX_PREFIX}</tool_call>` },
    heads: [`${MINIMAX_PREFIX}<invoke name="$NAME">`],
    bareHead: `${MINIMAX_PREFIX}<invoke name="$NAME">`,
    arguments: { style: "elements", prefix: MINIMAX_PREFIX },
    tails: [`${MINIMAX_PREFIX}</invoke>`],
    separator: "\n",
  },
  minicpm5: {
    heads: ['<function name="$NAME">'],
    arguments: { style: "tagged", open: '<param name="$KEY">', close: "</param>", cdata: true },
    tails: ["</function>"],
    separator: "\n",
  },
  lfm2: {
    ...jsonList("<|tool_call_start|>", "<|tool_call_end|>", "$NAME"),
    arguments: { style: "python" },
    tails: [""],
  },
  olmo3: {
    section: { open: "<function_calls>", close: "</function_calls>" },
    heads: ["$NAME"],
    arguments: { style: "python" },
    tails: [""],
    separator: "\n",
    noCall: "<function_calls></function_calls>",
  },
  muse: {
    ...invoke("atem:function_calls", "atem:"),
    section: { open: "to=$ID<|message|><atem:function_calls>\n", close: "\n</atem:function_calls>" },
  },
  smollm2: jsonList("<tool_call>", "</tool_call>"),
  apriel: jsonList("<tool_calls>", "</tool_calls>"),
  nemotron: jsonList("<TOOLCALL>", "</TOOLCALL>"),
  apertus: jsonList("<|tools_prefix|>", "<|tools_suffix|>", '{"$NAME": '),
  cohere: jsonList(
    "<|START_ACTION|>",
    "<|END_ACTION|>",
    '{"tool_call_id": "$ID", "tool_name": "$NAME", "parameters": ',
    "\n",
  ),
  "command-r": jsonList("Action:\n```json\n", "```", '{"tool_name": "$NAME", "parameters": '),
  firefunction: jsonList("functools", ""),
  functionary: bareJson("<function=$NAME>", "</function>", ""),
  "functionary-v3.2": { ...bareJson(">>>$NAME\n", "", ""), noCall: ">>>all\n", messageStart: ">>>" },
  solar: bareJson(
    "<|tool_call:begin|>$ID<|tool_call:name|>$NAME<|tool_call:args|>",
    "<|tool_call:end|>",
    "",
    {
      open: "<|tool_calls|>",
      close: "",
    },
  ),
  gigachat: {
    heads: [`<|function_call|>${JSON_HEAD}`, `<|message_sep|>\n\nfunction call<|role_sep|>\n${JSON_HEAD}`],
    arguments: JSON_ARGUMENTS,
    tails: ["}"],
  },
  llama3: {
    heads: [
      '{"name": "$NAME", "parameters": ',
      '{"type": "function", "name": "$NAME", "parameters": ',
      JSON_HEAD,
    ],
    arguments: JSON_ARGUMENTS,
    tails: ["}"],
    anchored: true,
  },
} satisfies Record<string, CallFormat>

/** What opens an answer that is not a call, in a format whose messages have headers. */
export function answerHeaderOf({ messageStart, noCall }: CallFormat): string | undefined {
  return messageStart && noCall
}

export type CallFormatName = keyof typeof CALL_FORMATS

export const CALL_FORMAT_NAMES = Object.keys(CALL_FORMATS) as CallFormatName[]
