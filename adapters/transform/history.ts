import type { Losses } from "../internal/losses.js"
import type {
  ContentPart,
  MediaPart,
  NativePart,
  Part,
  ReasoningPart,
  Seal,
  ToolCallPart,
  ToolResultPart,
} from "../internal/parts.js"
import type { Message, Tool } from "../internal/request.js"
import { plainTextOf } from "../shared/media.js"
import { copyWith } from "../util/copy-with.js"
import { CallIds } from "./call-ids.js"
import type { Capabilities } from "./capabilities.js"
import { reportExtra } from "./report-extra.js"
import type { ToolNames } from "./tool-names.js"

/**
 * Adapts a conversation to a target. It makes one pass from the start, so that later turns never change
 * earlier ones.
 */
export class HistoryTransformer {
  readonly #ids: CallIds
  readonly #toolByCall = new Map<string, ToolCallPart>()
  /**
   * Media taken out of tool results. It is held until the turn's last result, since nothing may come between
   * results.
   */
  #movedMedia: Part[] = []

  constructor(
    private readonly names: ToolNames,
    /** The tools after their own transform. */
    private readonly tools: readonly Tool[],
    private readonly capabilities: Capabilities,
    private readonly losses: Losses,
  ) {
    this.#ids = new CallIds(capabilities.toolIds)
  }

  transform(messages: readonly Message[]): Message[] {
    const transformed: Message[] = []
    let pastSystemPrompt = false
    for (const [index, message] of messages.entries()) {
      const { path } = message
      reportExtra(message.extra, path, this.capabilities.protocol, this.losses)
      if (message.name && !this.capabilities.speakerNames)
        this.losses.add(`${path}.name`, "dropped", "unsupported-field")
      const becomesUser = message.role === "system" && pastSystemPrompt && !this.capabilities.lateSystem
      if (becomesUser) this.losses.add(path, "changed", "late-system-message")
      pastSystemPrompt ||= message.role !== "system"
      const parts: Part[] = []
      for (const part of message.parts)
        parts.push(
          ...(becomesUser && part.type === "native" ? this.#asText(part, path) : this.#part(part, path)),
        )
      if (parts.length > 0 || (message.parts.length === 0 && !becomesUser))
        transformed.push(becomesUser ? { role: "user", parts, path } : { ...message, parts })
      if (this.#movedMedia.length > 0 && messages[index + 1]?.parts[0]?.type !== "tool-result") {
        transformed.push({ role: "user", parts: this.#movedMedia, path })
        this.#movedMedia = []
      }
    }
    return transformed
  }

  #part(part: Part, path: string): Part[] {
    if (part.type === "text" || part.type === "media" || part.type === "native")
      return this.#content(part, path)
    this.#report(part, path)
    switch (part.type) {
      case "reasoning":
        return this.#reasoning(part, path)
      case "tool-call":
        return [this.#call(part, path)]
      case "tool-result":
        return [this.#result(part, path)]
      case "refusal":
        return [part]
    }
  }

  #report(part: Part, path: string): void {
    reportExtra(part.extra, path, this.capabilities.protocol, this.losses)
    if (part.cache && !this.capabilities.cacheHints)
      this.losses.add(`${path}.cache_control`, "ignored", "cache-hint")
  }

  #content(part: ContentPart, path: string): ContentPart[] {
    this.#report(part, path)
    if (part.type === "media") return [this.#media(part, path)]
    if (part.type === "native")
      return part.protocol === this.capabilities.protocol ? [part] : this.#asText(part, path)
    if (part.onlyFor && part.onlyFor !== this.capabilities.issuer) {
      this.losses.add(path, "ignored", "volatile-text")
      return []
    }
    if (!part.seal || this.#seal(part.seal, path)) return [part]
    return part.text ? [{ ...part, seal: undefined }] : []
  }

  #asText(part: NativePart, path: string): ContentPart[] {
    if (part.carried) return []
    this.losses.add(`${path}.${part.name}`, part.text ? "changed" : "dropped", "native-block")
    return part.text ? [{ type: "text", text: part.text + this.#definition(part.reveals) }] : []
  }

  /** The definition of a tool that is still deferred, which the model therefore sees nowhere else. */
  #definition(name: string | undefined): string {
    const tool = name ? this.tools.find((one) => one.name === this.names.toWire(name)) : undefined
    if (tool?.type !== "function" || !tool.deferred) return ""
    return `\n${JSON.stringify({ name: tool.name, description: tool.description, parameters: tool.parameters })}`
  }

  #media(part: MediaPart, path: string): ContentPart {
    if (this.capabilities.media(part)) {
      if (part.detail && part.detail !== "auto" && !this.capabilities.imageDetail) {
        this.losses.add(`${path}.detail`, "ignored", "unsupported-field")
      }
      return part
    }
    // A placeholder keeps the turn well formed, and tells the model that something was there.
    const text = plainTextOf(part)
    this.losses.add(`${path}.${part.kind}`, text ? "changed" : "dropped", "unsupported-media")
    return {
      type: "text",
      text: text ?? `[${part.kind} omitted: this model cannot read it]`,
      cache: part.cache,
    }
  }

  #seal(seal: Seal | undefined, path: string): Seal | undefined {
    if (!seal || (seal.issuer === this.capabilities.issuer && this.capabilities.seals.includes(seal.kind)))
      return seal
    this.losses.add(`${path}.signature`, "dropped", "foreign-seal")
    return undefined
  }

  #reasoning(part: ReasoningPart, path: string): Part[] {
    const seal = this.#seal(part.seal, path)
    if (seal) return [part]
    if (part.text === "") return []
    if (this.capabilities.reasoning === "any") return [{ ...part, seal }]
    this.losses.add(`${path}.thinking`, "dropped", "unsupported-reasoning")
    return []
  }

  #call(part: ToolCallPart, path: string): ToolCallPart {
    const name = this.names.toWire(part.name, part.namespace)
    const call = copyWith(part, {
      name,
      id: this.#ids.forCall(part.id, name),
      seal: this.#seal(part.seal, path),
    })
    if (!this.capabilities.richTools) {
      if (call.custom) call.arguments = JSON.stringify({ input: part.arguments })
      call.custom = call.namespace = undefined
    }
    this.#toolByCall.set(call.id, call)
    return call
  }

  #result(part: ToolResultPart, path: string): ToolResultPart {
    if (part.isError && !this.capabilities.errorResults)
      this.losses.add(`${path}.is_error`, "dropped", "unsupported-field")
    const callId = this.#ids.forResult(part.callId)
    const call = this.#toolByCall.get(callId)
    let content = part.content.flatMap((item) => this.#content(item, path))
    const media = this.capabilities.mediaInResults ? [] : content.filter((item) => item.type === "media")
    if (media.length > 0) {
      this.#movedMedia.push(
        { type: "text", text: `Attached to the result of tool call ${callId}:` },
        ...media,
      )
      content = content.filter((item) => item.type !== "media")
      if (content.length === 0) content = [{ type: "text", text: "See the attachment below." }]
    }
    const custom = this.capabilities.richTools ? (part.custom ?? call?.custom) : undefined
    return copyWith(part, { callId, name: call?.name ?? part.name, content, custom })
  }
}
