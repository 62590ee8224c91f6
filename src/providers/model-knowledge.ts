import { LRUCache } from "lru-cache"
import type { JsonObject } from "../../adapters/util/json.js"
import { type ModelFacts, mergeFacts } from "../catalog/facts.js"
import { findModel, isCatalogued } from "../catalog/index.js"
import { readListing, readShownModel } from "../catalog/read-listing.js"
import type { ProviderConfig } from "../config/provider.js"
import { within } from "../util/timers.js"

/** How a provider is asked. Each gives `undefined` if the provider does not answer. */
export interface Questions {
  list(): Promise<JsonObject | undefined>
  show(model: string): Promise<JsonObject | undefined>
}

/** A question that has been put. */
interface Asked {
  answered?: Promise<void>
  /** When to ask again. */
  until: number
}

const LIFETIME_MS = 10 * 60_000
const AFTER_FAILURE_MS = 30_000
const MOST_MODELS = 1000
/** The key of the question about all models. */
const LIST = ""

/** What the catalogue and one provider itself say about that provider's models. The provider is believed first. */
export class ModelKnowledge {
  #listed = new Map<string, ModelFacts>()
  readonly #shown = new LRUCache<string, ModelFacts>({ max: MOST_MODELS })
  readonly #asked = new LRUCache<string, Asked>({ max: MOST_MODELS })
  readonly #merged = new LRUCache<string, ModelFacts>({ max: MOST_MODELS })

  constructor(
    private readonly config: ProviderConfig,
    private readonly questions: Questions,
  ) {}

  has(model: string): boolean {
    return this.#listed.has(model) || isCatalogued(this.config, model)
  }

  /** What is known now. It is the same object until the provider says something new. */
  factsOf(model: string): ModelFacts {
    let facts = this.#merged.get(model)
    if (!facts) {
      const catalogued = findModel(this.config, model)
      facts = mergeFacts(catalogued, this.#shown.get(model) ?? this.#listedFacts(model))
      // A listing has no rates for long prompts.
      if (facts.price && catalogued?.price?.long)
        facts.price = { ...facts.price, long: catalogued.price.long }
      this.#merged.set(model, facts)
    }
    return facts
  }

  /** Asks the provider unless it was asked lately, and waits up to `waitMs` for an answer that is on its way. */
  refresh(model: string, waitMs = 0): Promise<void> | undefined {
    const key = this.config.protocol === "ollama" ? model : LIST
    let asked = this.#asked.get(key)
    if (!asked || asked.until < Date.now()) {
      asked = { until: Date.now() + AFTER_FAILURE_MS }
      asked.answered = this.#ask(key, asked)
      this.#asked.set(key, asked)
    }
    // The wait has its own timer, because on the Worker another request's promise may never settle.
    return waitMs > 0 && asked.answered ? within(waitMs, asked.answered) : undefined
  }

  async #ask(key: string, asked: Asked): Promise<void> {
    const body = await (key === LIST ? this.questions.list() : this.questions.show(key))
    asked.answered = undefined
    if (!body) return
    asked.until = Date.now() + LIFETIME_MS
    if (key === LIST) this.#listed = readListing(body)
    else this.#shown.set(key, readShownModel(body))
    this.#merged.clear()
  }

  /** A llama-server that has one model answers with it under any name. */
  #listedFacts(model: string): ModelFacts | undefined {
    const [only] =
      this.config.preset === "llama-server" && this.#listed.size === 1 ? this.#listed.values() : []
    return only ?? this.#listed.get(model.replace(/^models\//, ""))
  }
}
