import type { Loss, LossAction, LossCode } from "../../../../adapters/internal/losses.js"

export interface Explanation {
  /** What happened, and why. */
  why: string
  /** Whether it matters. */
  effect: string
  /** What to change. */
  remedy: string
  /** Dragoman mended a request that would otherwise have been refused. */
  isRepair?: boolean
}

/** What holds for every loss with this action. A row below replaces the sentences that it has. */
const BY_ACTION: Record<LossAction, Explanation> = {
  dropped: {
    why: "This could not be carried to the other side, so it was left out.",
    effect: "The answer may differ from what the client asked for.",
    remedy: "If you rely on it, use a model that supports it.",
  },
  changed: {
    why: "This could not be carried as it was, so the nearest form was used.",
    effect: "The answer may differ a little.",
    remedy: "If you need it exactly, use a model that supports it.",
  },
  ignored: {
    why: "This is a hint that the other side has no use for, so it was left out.",
    effect: "The answer is not affected.",
    remedy: "There is nothing to change.",
  },
}

const BY_CODE: Record<LossCode, Partial<Explanation>> = {
  "unknown-field": {
    why: "Dragoman does not know this field, and passes such a field only between a client and a provider of one protocol.",
  },
  "unsupported-setting": { why: "The backend does not take this setting as the client gave it." },
  "unsupported-field": { why: "The other side's protocol has no place for this field." },
  "out-of-range": {
    why: "The value is outside what this model accepts, so the nearest accepted one was sent.",
    remedy: "Send a value within the model's limits.",
  },
  "conflicting-setting": {
    why: "The backend refuses this together with another setting of the request, such as thinking or a forced tool call.",
    remedy: "Leave out whichever of the two you need less.",
  },
  "native-block": {
    why: "This block exists only in its own protocol. The other side got its text, if it has any.",
    remedy: "Use a client and a provider of the same protocol.",
  },
  "hosted-tool": {
    why: "Only the client's own vendor runs this tool. The request does not rely on it, and so was served.",
    effect: "The model could not use it.",
    remedy: "Use that vendor's model. For web search, add a [search] table to the configuration.",
  },
  "withheld-tools": {
    why: "The model was shown only the tools that it may call now.",
    effect: "It could not have called the others, but a list that changes can make the cache miss.",
  },
  "unsupported-media": {
    why: "This model cannot read this kind of file, so it got the file's text or a placeholder. Only a file in the current turn is refused.",
    effect: "The model has not seen the file itself.",
    remedy: "Use a model that reads it. For images, route = { images = … } can choose one.",
  },
  "converted-media": {
    why: "The model cannot take this media as it was sent. A PDF became text, an image got another type or size, or a URL was fetched.",
  },
  "missing-file": {
    why: "A file that an earlier turn names has expired or was deleted. The model was told so.",
    effect: "The model can no longer see the file.",
    remedy: "Upload it again, and name it in a new turn.",
  },
  "foreign-seal": {
    why: "Another vendor signed this earlier thinking, and only that vendor can read the signature.",
    effect: "The model does not remember how it reasoned then. That seldom matters.",
    remedy: "Keep a conversation with one vendor.",
  },
  "oversized-seal": {
    why: "The vendor's signature is too long for the field that would carry it through this client.",
    effect: "The next turn goes without this thinking.",
    remedy: "Use a client that speaks the provider's protocol.",
  },
  "unsupported-reasoning": {
    why: "The other side has no place for this thinking.",
    effect: "The rest of the turn arrived, so this seldom matters.",
    remedy: "If a Chat provider takes earlier thinking, set reasoning_history in its quirks.",
  },
  "malformed-arguments": {
    why: "An earlier tool call's arguments are not a JSON object, which this provider requires, so they were replaced by one.",
    effect: "The model sees that call in another form than it was written.",
    remedy: "If the token limit cut the call off, raise max_tokens.",
    isRepair: true,
  },
  "repaired-history": {
    why: "The history had a tool call without its result, a result without its call, or turns in an order that this backend refuses. It was mended.",
    effect: "The model may see a placeholder in the gap.",
    remedy: "Nothing needs changing if a turn was interrupted. Otherwise the client drops messages.",
    isRepair: true,
  },
  "custom-tool-grammar": {
    why: "The backend cannot enforce this tool's grammar, so the tool was offered with free text as its input.",
    effect: "A call may break the grammar.",
    remedy: "Use a provider of the Responses protocol.",
  },
  "late-system-message": {
    why: "This backend takes system text only at the start, so this message was sent as the user's.",
    effect: "The model may give it less weight.",
    remedy: "Put it in the first system prompt.",
  },
  "cache-hint": {
    why: "This backend does not take cache marks. If it has a cache, it decides for itself what to keep.",
  },
  "volatile-text": {
    why: "This line is meant for the client's own vendor and changes with every request, so it was left out.",
    effect: "That keeps the cache from missing.",
  },
  "relaxed-schema": {
    why: "The backend cannot enforce this part of the schema.",
    effect: "The output may break that rule.",
    remedy: "Check the output in the client, or simplify the schema.",
  },
  emulated: {
    why: "The model cannot be forced to do this, so the prompt asks it to instead.",
    effect: "Models mostly comply, but nothing guarantees it.",
    remedy: "Check the answer in the client, or use a model that enforces it.",
  },
  learnt: {
    why: "The provider refused this as it was first sent, so Dragoman changed it and sent the request again.",
    effect:
      "That cost one more try. If the refusal holds for the model, its next hour of requests go right the first time.",
    remedy: "To spare the refused try for good, give the model's limit in its quirks.",
    isRepair: true,
  },
  estimated: {
    why: "The provider cannot count tokens, so the count is an estimate from the length of the text.",
    effect: "The true count may be higher or lower.",
    remedy: "Leave a margin below the model's window.",
  },
}

/** The commonest losses, by `action code path`. These have a more specific explanation than their code's. */
const BY_CASE: Record<string, Partial<Explanation>> = {
  "changed unsupported-setting reasoning": {
    why: "The backend takes no budget of thinking tokens, or not this choice of thinking, so the nearest that it takes was sent.",
    effect: "The model thinks, but maybe for more or fewer tokens than were asked.",
    remedy: "Ask for an effort instead of a budget, or use a provider that takes budgets.",
  },
  "dropped unsupported-setting reasoning": {
    why: "This model has no control for thinking.",
    effect: "It thinks, or does not, as it does by default.",
    remedy: "If the provider has such a field, name it as reasoning_control in its quirks.",
  },
  "dropped out-of-range tools": {
    why: "The request has more tools than this model accepts, so the last ones were left out.",
    effect: "The model cannot call those.",
    remedy: "Offer fewer tools, for example by turning off an MCP server.",
  },
  "changed unsupported-setting dimensions": {
    why: "The backend cannot make shorter vectors, so Dragoman cut them.",
    effect: "Only a model that was trained for it keeps its quality then.",
    remedy: "Leave out dimensions, unless the model's makers say that it may be cut.",
  },
  "changed emulated n": {
    why: "The backend gives fewer choices a request than were asked, so Dragoman sent several requests.",
    effect: "The answers are as good, but each request is billed for the prompt.",
    remedy: "Ask for fewer choices, or use a model that takes n.",
  },
  "changed out-of-range stop": {
    why: "This model takes fewer stop sequences, or no blank ones, so some were left out.",
    effect: "The answer may run on past one of those.",
    remedy: "List the stop sequences that matter most first.",
  },
  "changed unsupported-setting background": {
    why: "A turn on a WebSocket cannot run in the background, so the client waited for the whole answer.",
    effect: "The answer is the same, but a client with a short timeout may give up on it.",
    remedy: "Send it as an HTTP request.",
  },
  "changed unsupported-field prompt": {
    why: "This provider cannot continue a raw prompt, so the prompt was sent as a user's message.",
    effect: "The model may answer the text rather than go on with it.",
    remedy: "Use a local model, or a provider that has a completions route.",
  },
  "dropped unsupported-setting store": {
    why: "The response could not be stored.",
    effect: "A request that names it as previous_response_id will fail.",
    remedy: "If the storage failed, the server's output says why. Or have the client send its whole history.",
  },
  "changed repaired-history compaction": {
    why: "The history was too long to summarise whole, so its older turns were left out.",
    effect: "The summary says nothing of those turns.",
    remedy: "Have the client compact sooner.",
  },
  ...Object.fromEntries(
    ["top_k", "min_p", "repeat_penalty"].map((setting) => [
      `dropped unsupported-setting ${setting}`,
      {
        why: "The model, or its provider's protocol, has no such sampling setting, so it was not sent.",
        effect: "The wording may vary more than was asked, which seldom matters.",
        remedy: `If a Chat provider takes it all the same, add accepts = ["${setting}"] to its quirks.`,
      },
    ]),
  ),
}

export function explainLoss({ path, action, code }: Loss): Explanation {
  return { ...BY_ACTION[action], ...BY_CODE[code], ...BY_CASE[`${action} ${code} ${path}`] }
}
