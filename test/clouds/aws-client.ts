import { BedrockRuntimeClient } from "@aws-sdk/client-bedrock-runtime"
import { NodeHttpHandler } from "@smithy/node-http-handler"

/** AWS's SDK with everything given, so that it looks nothing up. By default it would speak only HTTP/2. */
export function awsClient(endpoint, accessKeyId = "dummy", options = {}) {
  return new BedrockRuntimeClient({
    endpoint,
    region: "us-east-1",
    credentials: { accessKeyId, secretAccessKey: "dummy" },
    defaultsMode: "legacy",
    maxAttempts: 1,
    requestHandler: new NodeHttpHandler(),
    ...options,
  })
}

export const says = (text) => ({ role: "user", content: [{ text }] })

/** Puts a stream together as AWS's guide does, into the shape of a whole reply. */
export async function collect({ stream }) {
  const blocks = []
  const reply = {}
  for await (const { contentBlockStart, contentBlockDelta, messageStop, metadata } of stream) {
    if (contentBlockStart)
      blocks[contentBlockStart.contentBlockIndex] = { ...contentBlockStart.start.toolUse }
    Object.assign(reply, messageStop, metadata)
    if (!contentBlockDelta) continue
    const { contentBlockIndex: at, delta } = contentBlockDelta
    blocks[at] ??= { thinks: Boolean(delta.reasoningContent) }
    const { text = delta.text ?? delta.toolUse?.input ?? "", ...seal } = delta.reasoningContent ?? {}
    Object.assign(blocks[at], seal, { text: (blocks[at].text ?? "") + text })
  }
  const content = blocks.map(({ thinks, text, signature, redactedContent, ...call }) => {
    if (call.toolUseId) return { toolUse: { ...call, input: JSON.parse(text) } }
    if (redactedContent) return { reasoningContent: { redactedContent } }
    return thinks ? { reasoningContent: { reasoningText: { text, signature } } } : { text }
  })
  return { ...reply, output: { message: { role: "assistant", content } } }
}
