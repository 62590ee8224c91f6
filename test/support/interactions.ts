/** Request options for `ai.interactions`, which otherwise tries a failed request five times. */
export const NO_RETRIES = { maxRetries: 0 }

function addText(step, key, text) {
  step[key] ??= [{ type: "text", text: "" }]
  step[key][0].text += text
}

function addDelta(step, { type, ...fields }) {
  if (type === "text") addText(step, "content", fields.text)
  else if (type === "thought_summary") addText(step, "summary", fields.content.text)
  else if (type === "text_annotation_delta") step.content[0].annotations = fields.annotations
  else if (type === "arguments_delta") step.arguments = JSON.parse(fields.arguments)
  else if (type === "image") step.content = [{ type, ...fields }]
  else Object.assign(step, fields)
}

/** The interaction that a stream's events add up to. The SDK leaves that to its users, and errors too. */
export function foldEvents(events) {
  const steps = []
  let isOpen = false
  for (const { event_type: type, index, step, delta } of events) {
    if (!type.startsWith("step.")) continue
    const starts = type === "step.start"
    if (starts) steps.push({ ...step })
    if (starts === isOpen || index !== steps.length - 1) throw new Error(`${type} ${index} is out of order`)
    if (delta) addDelta(steps[index], delta)
    isOpen = type !== "step.stop"
  }
  const { interaction, error } = events.at(-1)
  if (error) throw new Error(error.message)
  if (isOpen || interaction.status === "in_progress") throw new Error("The stream is unfinished")
  return { ...interaction, steps }
}
