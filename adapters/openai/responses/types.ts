import type * as Sdk from "openai/resources/responses/responses"
import type { ErrorObject } from "openai/resources/shared"
import type { Extend, Optional } from "../../util/vendor-types.js"

// What we write in the Responses API: the SDK's types, and each way in which we depart from them.

/** The Open Responses specification adds these to requests and to responses. */
type Penalties = { presence_penalty?: number; frequency_penalty?: number }

export type OutputContent = Sdk.ResponseOutputText | Sdk.ResponseOutputRefusal

// An item in a request's history has an id only if the provider gave it one.

export type MessageItem = Optional<Sdk.ResponseOutputMessage, "id" | "status">

export type ReasoningItem = Optional<Sdk.ResponseReasoningItem, "id">

export type CallItem =
  | Sdk.ResponseFunctionToolCall
  | Extend<Sdk.ResponseCustomToolCall, Pick<Sdk.ResponseFunctionToolCall, "status">>

export type OutputItem = MessageItem | ReasoningItem | CallItem

export type InputItem =
  | OutputItem
  | Sdk.EasyInputMessage
  | Sdk.ResponseInputItem.FunctionCallOutput
  | Sdk.ResponseCustomToolCallOutput

export type RequestBody = Extend<Sdk.ResponseCreateParamsBase, Penalties & { input: InputItem[] }>

export type ResponseStatus = "in_progress" | "completed" | "incomplete" | "failed"

/** The fields that repeat the request are optional here, because they come from `Delivery.echo`. */
export type ReplyBody = Extend<
  // The SDK computes `output_text` itself.
  Partial<Omit<Sdk.Response, "output_text">>,
  Penalties & {
    status: ResponseStatus
    output: OutputItem[]
    usage: Sdk.ResponseUsage | null
    error: Extend<Sdk.ResponseError, { code: string }> | null
    max_tool_calls?: number | null
    store?: boolean
  }
>

type ItemEvent = Sdk.ResponseOutputItemAddedEvent | Sdk.ResponseOutputItemDoneEvent

export type StreamEvent =
  | Extend<Sdk.ResponseCreatedEvent, { type: `response.${"created" | ResponseStatus}`; response: ReplyBody }>
  | Extend<ItemEvent, { item: OutputItem }>
  | Sdk.ResponseContentPartAddedEvent
  | Sdk.ResponseContentPartDoneEvent
  | Sdk.ResponseTextDeltaEvent
  | Sdk.ResponseTextDoneEvent
  | Sdk.ResponseRefusalDeltaEvent
  | Sdk.ResponseRefusalDoneEvent
  | Sdk.ResponseReasoningSummaryPartAddedEvent
  | Sdk.ResponseReasoningSummaryPartDoneEvent
  | Sdk.ResponseReasoningSummaryTextDeltaEvent
  | Sdk.ResponseReasoningSummaryTextDoneEvent
  | Sdk.ResponseReasoningTextDeltaEvent
  | Sdk.ResponseReasoningTextDoneEvent
  | Sdk.ResponseFunctionCallArgumentsDeltaEvent
  | Sdk.ResponseFunctionCallArgumentsDoneEvent
  | Sdk.ResponseCustomToolCallInputDeltaEvent
  | Extend<Sdk.ResponseCustomToolCallInputDoneEvent, { name: string }>
  // OpenAI's SDKs raise an exception only for an event that has an `error` member.
  | Extend<Sdk.ResponseErrorEvent, { error: ErrorObject }>

/** An event before it is given its place in the stream. */
export type UnnumberedEvent<Event = StreamEvent> = Event extends unknown
  ? Omit<Event, "sequence_number">
  : never
