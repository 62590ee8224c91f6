import type { Part as GeminiPart, Interactions } from "@google/genai"
import { extraFields } from "../../internal/extra.js"
import type { NativePart, OutputPart, ReasoningPart, Seal, ToolCallPart } from "../../internal/parts.js"
import type { InternalRequest } from "../../internal/request.js"
import type { Finish, FinishReason, Usage } from "../../internal/response.js"
import { readCitations } from "../../replies/citations.js"
import { packCapsule } from "../../seals/capsule.js"
import { isSealOf } from "../../seals/seals.js"
import { replyArguments } from "../../shared/history.js"
import { mediaKind } from "../../shared/media.js"
import { unlessBlank, valueAt } from "../../util/json.js"
import { verbatim } from "../../util/vendor-types.js"
import type { ReplyContext } from "../../wire.js"
import { GEMINI, THOUGHT } from "../protocol.js"
import { writeUsage as writeGeminiUsage } from "../usage.js"
import { groundingSteps, urlCitations } from "./grounding.js"
import { HostedSteps } from "./hosted-steps.js"
import { newInteractionId } from "./ids.js"
import { INTERACTIONS } from "./protocol.js"
import { keepInteraction } from "./stored.js"
import type { Interaction, InteractionHead, Step } from "./types.js"

const STATUSES: Record<FinishReason, Interaction["status"]> = {
  stop: "completed",
  "tool-calls": "requires_action",
  length: "incomplete",
  "content-filter": "failed",
}

const BLOCKED: Interactions.Error = { code: "content_blocked", message: "The provider blocked the answer." }

function writeUsage(usage: Usage | undefined): Interactions.Usage | undefined {
  const counts = writeGeminiUsage(usage)
  return (
    counts && {
      total_input_tokens: counts.promptTokenCount,
      total_cached_tokens: counts.cachedContentTokenCount,
      total_output_tokens: counts.candidatesTokenCount,
      total_thought_tokens: counts.thoughtsTokenCount,
      total_tool_use_tokens: counts.toolUsePromptTokenCount,
      total_tokens: counts.totalTokenCount,
    }
  )
}

/** The time as Google writes it, in whole seconds. */
export function now(): string {
  return new Date().toISOString().replace(/\.\d+Z$/, "Z")
}

export function interactionHead({ model }: InternalRequest, id: string): InteractionHead {
  return { id, object: "interaction", model, created: now() }
}

/** Makes the steps of one interaction from a reply's finished parts, for a streamed reply and a whole one alike. */
export class InteractionBuilder {
  readonly steps: Step[] = []
  readonly head: InteractionHead
  readonly showsThoughts: boolean
  readonly #hosted = new HostedSteps()
  /**
   * The seal of the last text. It gets a step only if another follows: clients read the answer from the last step,
   * and Gemini does not require this seal back.
   */
  #textSeal?: Seal

  constructor(
    private readonly request: InternalRequest,
    private readonly context: ReplyContext,
  ) {
    this.head = interactionHead(request, context.turn?.id ?? newInteractionId())
    this.showsThoughts = valueAt(request.delivery.echo, "generation_config.thinking_summaries") !== "none"
  }

  /** Adds what must come before the next part's step. */
  beginPart(): void {
    const seal = this.#textSeal
    this.#textSeal = undefined
    if (seal) this.#addSignature(packCapsule({ seal, on: "text" }, this.context.losses))
  }

  /** The last step's text, which more text joins. Anthropic, for one, starts a new part at each citation. */
  openText(): Interactions.TextContent | undefined {
    const last = this.steps.at(-1)
    const block = last?.type === "model_output" ? last.content?.[0] : undefined
    return block?.type === "text" ? block : undefined
  }

  add(part: OutputPart): void {
    if ((part.type === "text" || part.type === "refusal") && !part.text) return
    this.beginPart()
    if (part.type === "reasoning") this.#addThought(part)
    else if (part.type === "tool-call") this.#addCall(part)
    else if (part.type === "native") this.#addNative(part)
    else this.#addText(part.text, part.type === "text" ? part.seal : undefined)
  }

  /**
   * Adds the citations, searches and fetched pages that come with a reply's finish. `sent` is the number of steps
   * that the client already has, which can no longer change.
   */
  addGrounding({ extra }: Finish, sent: number): void {
    const candidate = extraFields(GEMINI, extra)
    const block = this.steps.slice(sent).findLast((step) => step.type === "model_output")?.content?.[0]
    const answer = block?.type === "text" ? block : undefined
    const { citations } = readCitations(candidate, answer?.text ?? "")
    if (answer) answer.annotations = unlessBlank(urlCitations(answer.text, citations))
    else if (citations.length > 0) this.context.losses.add("reply.annotations", "dropped", "unknown-field")
    const steps = groundingSteps(candidate, this.steps)
    // Clients read the answer from the last step, so the searches go first where they still can.
    if (this.request.delivery.stream) this.steps.push(...steps)
    else this.steps.unshift(...steps)
  }

  /** The finished interaction, which is also stored if the request asked for that. */
  finish({ reason }: Finish, usage: Usage | undefined): Interaction {
    const interaction: Interaction = {
      ...this.request.delivery.echo,
      ...this.context.turn?.echo,
      ...this.head,
      status: STATUSES[reason],
      errors: reason === "content-filter" ? [BLOCKED] : undefined,
      updated: now(),
      usage: writeUsage(usage),
      steps: this.steps,
    }
    keepInteraction(interaction, this.context)
    return interaction
  }

  #addText(text: string, seal: Seal | undefined): void {
    const open = this.openText()
    if (open) open.text += text
    else this.steps.push({ type: "model_output", content: [{ type: "text", text }] })
    this.#textSeal = seal
  }

  #addSignature(signature: string | undefined): void {
    if (signature) this.steps.push({ type: "thought", signature })
  }

  /** A capsule holds the text too, so the thinking survives a client that sends back only signatures. */
  #addThought({ text, seal, extra }: ReasoningPart): void {
    const shown = this.showsThoughts && text !== ""
    // Gemini's own thoughts are summaries, which it does not need back.
    const needsCapsule = seal || (!shown && text && extra?.protocol !== GEMINI)
    const signature = needsCapsule
      ? packCapsule({ before: [{ text, seal }] }, this.context.losses)
      : undefined
    if (shown) this.steps.push({ type: "thought", summary: [{ type: "text", text }], signature })
    else this.#addSignature(signature)
  }

  #addCall(part: ToolCallPart): void {
    const { id, name, seal } = part
    const { losses } = this.context
    this.#addSignature(
      isSealOf(seal, THOUGHT) ? seal.data : seal && packCapsule({ seal, on: "call" }, losses),
    )
    this.steps.push({ type: "function_call", id, name, arguments: replyArguments(part, losses) })
  }

  #addNative({ protocol, name, value }: NativePart): void {
    if (protocol === INTERACTIONS) this.steps.push(verbatim(value))
    if (protocol !== GEMINI) return
    const { inlineData, thought, thoughtSignature } = value as GeminiPart
    if (inlineData && !thought) {
      const { data, mimeType } = inlineData
      this.#addSignature(thoughtSignature)
      this.steps.push({
        type: "model_output",
        content: [{ type: mediaKind(mimeType), data, mime_type: mimeType }],
      })
      return
    }
    const step = this.#hosted.write(value)
    if (step) this.steps.push(step)
    else this.context.losses.add(`reply.${name}`, "dropped", "native-block")
  }
}
