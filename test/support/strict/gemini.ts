const partsWith = (content, key) => content?.parts?.filter((part) => part[key]) ?? []

function* ofModel({ generationConfig: config = {}, contents, tools }, { budgets, levels }, path) {
  const { thinkingLevel: level, thinkingBudget: budget } = config.thinkingConfig ?? {}
  if (level && !levels) yield "Thinking level is not supported for this model."
  if (level && levels && !levels.includes(level.toLowerCase()))
    yield `Thinking level ${level.toUpperCase()} is not supported for this model. Please retry with other thinking level.`
  if (budget === 0 && budgets[0] > 0) yield "Budget 0 is invalid. This model only works in thinking mode."
  if (budget > 0 && (budget < budgets[0] || budget > budgets[1]))
    yield `The thinking budget ${budget} is invalid. Please choose a value between ${budgets[0]} and ${budgets[1]}.`
  if (config.responseLogprobs)
    yield path.includes("stream")
      ? "LogProbs is not supported in streaming mode"
      : "Logprobs is not enabled for this model"
  if (!levels && tools && config.responseMimeType)
    yield "Function calling with a response mime type: 'application/json' is unsupported"
  const turn = contents.slice(
    contents.findLastIndex((content) => content.role === "user" && partsWith(content, "text")[0]) + 1,
  )
  if (
    levels &&
    turn.some((content) =>
      partsWith(content, "functionCall")
        .slice(0, 1)
        .some((call) => !call.thoughtSignature),
    )
  )
    yield "Function call is missing a thought_signature in functionCall parts."
}

export function* geminiRefusals(body, model, path) {
  const { contents = [], generationConfig: config = {}, cachedContent } = body
  if (contents.length === 0) yield "* GenerateContentRequest.contents: contents is not specified\n"
  if (model) yield* ofModel(body, model, path)
  if (config.stopSequences?.length > 5)
    yield "* GenerateContentRequest.generation_config.stop_sequences: the number of stop_sequences must not exceed 5."
  if (cachedContent) return
  for (let at = 0; at <= contents.length; at++)
    if (
      partsWith(contents[at - 1], "functionCall").length !==
      partsWith(contents[at], "functionResponse").length
    )
      yield "Please ensure that the number of function response parts is equal to the number of function call parts of the function call turn."
}
