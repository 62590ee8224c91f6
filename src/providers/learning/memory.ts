import { LRUCache } from "lru-cache"
import type { InternalRequest } from "../../../adapters/internal/request.js"
import type { Caller } from "../../caller.js"
import { CIRCUMSTANCES, type Lesson } from "./lesson.js"

interface Remembered {
  lesson: Lesson
  /** The value of the lesson's circumstance in the request that was refused. */
  circumstance: unknown
  until: number
}

/** Providers change. A lesson that still holds costs one refused request to learn again. */
const LIFETIME_MS = 60 * 60_000
const MAX_LESSONS = 32
const MAX_MODELS = 1000
const NONE: readonly Lesson[] = []

function circumstanceOf({ scope }: Lesson, request: InternalRequest): unknown {
  return scope === "model" || scope === "request" ? undefined : CIRCUMSTANCES[scope](request)
}

/** What one provider's refusals have taught about its models. */
export class LessonMemory {
  readonly #models = new LRUCache<string, Remembered[]>({ max: MAX_MODELS })

  constructor(private readonly callersBringKeys: boolean | undefined) {}

  recall(model: string, request: InternalRequest, caller: Caller): readonly Lesson[] {
    const remembered = this.#models.size > 0 && this.#models.get(this.#modelKey(model, request, caller))
    if (!remembered) return NONE
    return remembered
      .filter((one) => one.until > Date.now() && one.circumstance === circumstanceOf(one.lesson, request))
      .map(({ lesson }) => lesson)
  }

  /** For lessons that the provider has confirmed, by accepting the request that they repaired. */
  keep(model: string, request: InternalRequest, caller: Caller, lessons: readonly Lesson[]): void {
    const key = this.#modelKey(model, request, caller)
    const added = lessons
      .filter(({ scope }) => scope !== "request")
      .map((lesson) => ({
        lesson,
        circumstance: circumstanceOf(lesson, request),
        until: Date.now() + LIFETIME_MS,
      }))
    // Requests that are refused together teach the same lesson.
    const distinct = new Map(
      [...(this.#models.get(key) ?? []), ...added].map((one) => [
        JSON.stringify([one.lesson, one.circumstance]),
        one,
      ]),
    )
    if (added.length > 0) this.#models.set(key, [...distinct.values()].slice(-MAX_LESSONS))
  }

  /** What a field means can depend on a beta header, and what a model takes on the account that pays. */
  #modelKey(model: string, { headers }: InternalRequest, caller: Caller): string {
    return JSON.stringify([model, headers?.["anthropic-beta"], this.callersBringKeys && caller.id])
  }
}
