import type { CompletionChoice, CompletionCreateParamsBase } from "openai/resources/completions"
import type { Extend } from "../../util/vendor-types.js"

// What we write in the Completions API: the SDK's types, and each way in which we depart from them.

/** A list of prompts may mix texts and lists of token ids. */
export type RequestBody = Extend<
  CompletionCreateParamsBase,
  { prompt?: string | number[] | (string | number[])[] }
>

/** The finish reason is null until the last event of a stream. */
export type TextChoice = Extend<CompletionChoice, { finish_reason: CompletionChoice["finish_reason"] | null }>

type FimMessage = { role: "assistant"; content: string }

/** Mistral's fill-in-the-middle route puts the text where Chat does. */
type FimChoice = Omit<TextChoice, "text"> & ({ message: FimMessage } | { delta: FimMessage })

export type ReplyChoice = TextChoice | FimChoice
