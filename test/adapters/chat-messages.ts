// Pieces of a Chat request, which most tests translate from.

export const user = (content) => ({ role: "user", content })
export const messages = [user("Hi")]
export const tool = (name, parameters = { type: "object" }, more = {}) => ({
  type: "function",
  function: { name, parameters, ...more },
})
export const called = (id, name, text = "{}") => ({
  role: "assistant",
  tool_calls: [{ id, type: "function", function: { name, arguments: text } }],
})
export const result = (tool_call_id, content = "Done") => ({ role: "tool", tool_call_id, content })
export const PNG = "iVBORw0KGgo="
