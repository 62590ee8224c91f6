// Requests and replies as text, since the tests' own JSON.stringify would round the numbers in them.

const quoted = JSON.stringify

/** A tool loop whose call has `args`, whose result is `result` and whose tool's schema has the constant `constant`. */
export function requestText(protocol, { args, result, constant }, model = "m", stream = false) {
  const schema = `{"type":"object","properties":{"id":{"const":${constant}}}}`
  const head = `"model":${quoted(model)},"stream":${stream}`
  const chatTools = `[{"type":"function","function":{"name":"f","parameters":${schema}}}]`
  const go = `{"role":"user","content":"Go"}`
  return {
    "openai-chat": `{${head},"temperature":1.0,"tools":${chatTools},"messages":[${go},
      {"role":"assistant","tool_calls":[{"id":"c1","type":"function","function":{"name":"f","arguments":${quoted(args)}}}]},
      {"role":"tool","tool_call_id":"c1","content":${quoted(result)}}]}`,
    "openai-responses": `{${head},"temperature":1.0,"tools":[{"type":"function","name":"f","parameters":${schema}}],
      "input":[${go},{"type":"function_call","call_id":"c1","name":"f","arguments":${quoted(args)}},
      {"type":"function_call_output","call_id":"c1","output":${result}}]}`,
    anthropic: `{${head},"max_tokens":200.0,"tools":[{"name":"f","input_schema":${schema}}],"messages":[${go},
      {"role":"assistant","content":[{"type":"tool_use","id":"c1","name":"f","input" : ${args}}]},
      {"role":"user","content":[{"type":"tool_result","tool_use_id":"c1","content":${quoted(result)}}]}]}`,
    gemini: `{"generationConfig":{"temperature":1.0},"tools":[{"functionDeclarations":[{"name":"f","parametersJsonSchema":${schema}}]}],
      "contents":[{"role":"user","parts":[{"text":"Go"}]},{"role":"model","parts":[{"functionCall":{"name":"f","args":${args}}}]},
      {"role":"user","parts":[{"functionResponse":{"name":"f","response":${result}}}]}]}`,
    ollama: `{${head},"options":{"temperature":1.0},"tools":${chatTools},"messages":[${go},
      {"role":"assistant","content":"","tool_calls":[{"function":{"name":"f","arguments":${args}}}]},
      {"role":"tool","tool_name":"f","content":${quoted(result)}}]}`,
    bedrock: `{"inferenceConfig":{"temperature":1.0},"toolConfig":{"tools":[{"toolSpec":{"name":"f","inputSchema":{"json":${schema}}}}]},
      "messages":[{"role":"user","content":[{"text":"Go"}]},
      {"role":"assistant","content":[{"toolUse":{"toolUseId":"c1","name":"f","input":${args}}}]},
      {"role":"user","content":[{"toolResult":{"toolUseId":"c1","content":[{"json":${result}}]}}]}]}`,
  }[protocol]
}

/** A provider's reply that calls `f` with `args`. */
export function replyText(protocol, args) {
  return {
    "openai-chat": `{"choices":[{"message":{"tool_calls":[{"id":"c2","function":{"name":"f","arguments":${args}}}]},"finish_reason":"tool_calls"}]}`,
    "openai-responses": `{"status":"completed","temperature":1.0,"output":[{"type":"function_call","call_id":"c2","name":"f","arguments":${quoted(args)}}]}`,
    anthropic: `{"type":"message","content":[{"type":"tool_use","id":"c2","name":"f","input":${args}}],"stop_reason":"tool_use"}`,
    gemini: `data: {"candidates":[{"content":{"parts":[{"functionCall":{"name":"f","args":${args}}}]},"finishReason":"STOP"}]}\n\n`,
    ollama: `{"message":{"tool_calls":[{"function":{"name":"f","arguments":${args}}}]},"done":true,"done_reason":"stop"}\n`,
    bedrock: `{"output":{"message":{"content":[{"toolUse":{"toolUseId":"c2","name":"f","input":${args}}}]}},"stopReason":"tool_use"}`,
  }[protocol]
}

/** Whether a body holds this JSON text, as a value or as a string. */
export const holds = (body, json) => body.includes(json) || body.includes(quoted(json).slice(1, -1))
