interface Markers {
  open: string
  close: string
}

/** How a model family marks its thinking. */
export interface ThinkingFormat extends Markers {
  /** The markers that the family uses instead at other efforts. */
  variants?: Markers[]
  /** Markup around the answer that is not part of it. */
  framing?: string[]
  /** For a model that writes its turn as several messages: the header of the next message. */
  resume?: string
  /** The markup that opens an answer, as opposed to a tool call. */
  answer?: string
}

const tag = (name: string): ThinkingFormat => ({ open: `<${name}>`, close: `</${name}>` })

function channels(
  open: string,
  close: string,
  resume: string,
  answer: string,
  ...others: string[]
): ThinkingFormat {
  return { open, close, resume, answer, framing: [resume, answer, ...others] }
}

/** A template is taken to use the first of these whose opening marker it contains. */
export const THINKING_FORMATS = {
  "gpt-oss": channels(
    "<|channel|>analysis<|message|>",
    "<|end|>",
    "<|start|>assistant",
    "<|channel|>final<|message|>",
    "<|channel|>final <|constrain|>$ID<|message|>",
    "<|channel|>commentary<|message|>",
  ),
  muse: channels("to=self<|message|>", "<|eom|>", "<|start|>assistant", "to=user<|message|>"),
  gemma4: { open: "<|channel>thought", close: "<channel|>" },
  solar: channels("<|think|>", "<|end|>", "<|begin|>assistant", "<|content|>"),
  mistral: { open: "[THINK]", close: "[/THINK]" },
  cohere: {
    open: "<|START_THINKING|>",
    close: "<|END_THINKING|>",
    framing: ["<|START_RESPONSE|>", "<|END_RESPONSE|>", "<|START_TEXT|>", "<|END_TEXT|>"],
  },
  "kimi-k3": {
    open: "<|open|>think<|sep|>",
    close: "<|close|>think<|sep|>",
    answer: "<|open|>response<|sep|>",
    framing: ["<|open|>response<|sep|>", "<|close|>response<|sep|>", "<|close|>message<|sep|>"],
  },
  apertus: { open: "<|inner_prefix|>", close: "<|inner_suffix|>" },
  apriel: {
    open: "Here are my reasoning steps:",
    close: "[BEGIN FINAL RESPONSE]",
    framing: ["[END FINAL RESPONSE]"],
  },
  seed: tag("seed:think"),
  "k2-horizon": { ...tag("ifm|think"), variants: [tag("ifm|think_fast"), tag("ifm|think_faster")] },
  hunyuan: tag("think:opensource"),
  "minimax-m3": tag("mm:think"),
  think: tag("think"),
} satisfies Record<string, ThinkingFormat>

export function markersOf(thinking: ThinkingFormat | undefined): Markers[] {
  return thinking ? [thinking, ...(thinking.variants ?? [])] : []
}

export type ThinkingFormatName = keyof typeof THINKING_FORMATS

export const THINKING_FORMAT_NAMES = Object.keys(THINKING_FORMATS) as ThinkingFormatName[]
