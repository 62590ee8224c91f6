import type { Interactions } from "@google/genai"
import type { Extend } from "../../util/vendor-types.js"

// What we write in the Interactions protocol: its SDK's types, and each way in which we depart from them.

export type Step = Interactions.Step

/** Google sends `object` in every reply, though the SDK's type has it only in events. */
export type Interaction = Extend<Interactions.Interaction, { object: "interaction"; steps: Step[] }>

/** What is known of an interaction from its start. */
export type InteractionHead = Pick<Interaction, "id" | "object" | "model" | "created">

export type StreamEvent = Interactions.InteractionSSEEvent

export type Delta = Interactions.StepDelta["delta"]

export type ErrorBody = { error: Required<Interactions.Error> }
